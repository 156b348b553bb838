package object

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
)

// restoreGrace is how long an Object that is not on the hub keeps its fields, since a restore may be
// about to bring it back.
const restoreGrace = 10 * time.Second

// conflicts is what the reports have said of others that hold the Object's resource.
type conflicts struct {
	// holders are the other Objects that do. blocking are those that did while a field was refused.
	holders, blocking []string
	// grace counts restoreGrace from the last change of blocking.
	grace removal.Countdown
	// reclaim is true while the resource is being taken from another hub.
	reclaim bool
}

// after returns the conflicts after a report, and whether that changes the request to the spoke.
// mayReclaim says whether the spoke's ProviderConfig allows taking resources from another hub now.
func (c conflicts) after(report *converge.Report, mayReclaim bool) (next conflicts, changed bool) {
	next = conflicts{holders: report.Holders, grace: c.grace, reclaim: c.reclaim && !report.Current}
	next.blocking = slices.DeleteFunc(slices.Clone(report.Holders), func(name string) bool {
		return !hasProblem(report, converge.FieldHeld) && !slices.Contains(c.blocking, name)
	})
	if hasProblem(report, converge.HeldByAnotherHub) {
		next.reclaim = mayReclaim
	}
	if changed = !slices.Equal(next.blocking, c.blocking); changed {
		next.grace.Restart()
	}
	return next, changed || next.reclaim != c.reclaim
}

func hasProblem(report *converge.Report, reasons ...converge.Reason) bool {
	return report.Problem != nil && slices.Contains(reasons, report.Problem.Reason)
}

// A conflictResolver finds out when an Object may take its resource from another Object or another hub.
type conflictResolver struct {
	hub   *hubReader
	gates *removal.Gates
	wake  func(lineage.ID)
}

// update applies a report to c, and queues the Object again if its request has to change.
func (r conflictResolver) update(ctx context.Context, s *snapshot, c *conflicts, report *converge.Report) error {
	var mayReclaim, changed bool
	if hasProblem(report, converge.HeldByAnotherHub) {
		spoke := s.object.Spec.Spoke()
		r.hub.waiting.Add(s.id, providerConfigID(spoke))
		config, err := r.hub.providerConfig(ctx, spoke)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		until, _ := time.Parse(time.RFC3339, config.Annotations[keys.AnnotationReclaimUntil]) // Any other value counts as past.
		mayReclaim = time.Now().Before(until)
	}
	if *c, changed = c.after(report, mayReclaim); changed {
		r.wake(s.id)
	}
	return nil
}

// replaceable returns the blocking Objects that no longer want the resource, and how long those that are
// not on the hub still have to come back.
func (r conflictResolver) replaceable(ctx context.Context, id lineage.ID, c *conflicts, resource target.Record) (names []string, graceLeft time.Duration, _ error) {
	for _, name := range c.blocking {
		holder, err := r.hub.get(ctx, id, objectRef(name))
		if err != nil {
			return nil, 0, err
		}
		var gaveUp bool
		if holder == nil {
			left := c.grace.Left(restoreGrace, time.Now())
			gaveUp, graceLeft = left == 0, max(graceLeft, left)
		} else if gaveUp, err = r.hasGivenUp(ctx, id, holder, resource); err != nil {
			return nil, 0, err
		}
		if gaveUp {
			names = append(names, name)
		}
	}
	return names, graceLeft, nil
}

// hasGivenUp reports whether holder has turned to another resource, or is only waiting to be pruned. A
// holder that is being deleted does not count, since it lets go by itself.
func (r conflictResolver) hasGivenUp(ctx context.Context, asker lineage.ID, holder *store.Item, resource target.Record) (bool, error) {
	if records, err := target.Read(holder.Annotations); err == nil && records.MovedOnFrom(resource) {
		return true, nil
	}
	above, err := removal.GateAbove(ctx, r.hub.cached, holder)
	return err == nil && r.gates.IsLeaving(above, objectRef(holder.Name).ID(), removal.Waiter{ID: asker, Wake: r.wake}), err
}
