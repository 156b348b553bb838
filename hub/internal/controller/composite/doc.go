// Package composite reconciles composite resources: it renders each one's Composition, applies and
// prunes the composed resources (its children), and sums up their state in its conditions.
//
// Start at Reconcile in controller.go. A reconcile goes through these files in order:
//
//   - observe.go finds the children, through the reader of reader.go.
//   - compose.go renders, and resolve.go checks that each rendered resource may be written.
//   - plan.go decides what to save and to apply. restore.go holds that back after a restore.
//   - apply.go, connection.go and prune.go write. delete.go and pause.go do so for a composite that
//     is deleted or paused.
//   - status.go writes the conditions that health.go and conditions.go derive.
package composite
