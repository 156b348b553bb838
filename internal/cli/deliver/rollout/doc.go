// Package rollout follows and controls rollouts. progress.go says how far a claim's change has come,
// control.go pauses, resumes, retries and undoes it, and promote.go approves a revision for an Environment.
//
// It sets only fields and annotations that a user could set with kubectl. The hub does the rest.
package rollout
