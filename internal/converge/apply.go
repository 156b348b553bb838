package converge

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/obstacle"
)

// writer makes the writes of one reconcile to the manifest's resource. Its methods return errChanged to
// have the resource assessed again, a readError, or a refusal.
type writer struct {
	resource *resource
	spec     *spec
	client   *cluster.Client
	memory   *writeMemory
	peers    peers
	log      logr.Logger
	// repaired is called after a write that has undone someone else's change.
	repaired func(assessment)

	progress writeProgress
}

// write applies the manifest, or makes a write that has to come before that.
func (w *writer) write(ctx context.Context, plan applyPlan) error {
	res, s, h := w.resource, w.spec, w.resource.history
	if res.live != nil && (!plan.current || w.progress.unfinished || len(s.Replaces) > 0) {
		if patch := takeoverPatch(s, res.live); patch != nil && !canPostponeTakeover(s, res.live, plan.assessment) {
			return w.takeOver(ctx, patch)
		}
	}
	body, yielded := w.body(plan)
	if res.live != nil && !plan.current {
		if patch := disownPatch(s, res.live, body); patch != nil {
			if err := w.patch(ctx, patch); err != nil {
				return err
			}
		}
	}
	presumedAbsent := res.presumedAbsent
	h.requested = true
	after, err := w.send(ctx, body, plan.current, yielded)
	if err != nil {
		return w.handleRefusedApply(ctx, plan, err)
	}

	w.recordWrite(plan.assessment, after)
	h.applied, h.delivered, h.rotated, h.interrupted = true, s.digest, false, false
	m := w.memory
	m.retry, m.search, m.patched = writeRetry{}, obstacleSearch{}, false
	if m.altered = alteredFields(s, res.observation, plan.autoscaled); m.altered == nil && m.contest.admission {
		m.contest = contest{}
	}
	// A resource that was applied unread may turn out to have fields to take over.
	w.progress.applied, w.progress.unfinished = true, presumedAbsent && takeoverPatch(s, after) != nil
	return nil
}

func (w *writer) body(plan applyPlan) (body map[string]any, yielded bool) {
	o := w.resource.observation
	return applyBody(w.spec, o, plan, adopts(w.spec, o, w.resource.history.madeUID, w.progress.createRefused))
}

func (w *writer) send(ctx context.Context, body map[string]any, current, yielded bool) (after *unstructured.Unstructured, _ error) {
	res, s := w.resource, w.spec
	createOnly := res.live == nil && !s.Update
	force := !createOnly && addPreconditions(body, s, res.live, current, yielded, w.progress)
	err := withoutUnknownFields(s, body, func() (err error) {
		if createOnly {
			after, err = w.client.Create(ctx, res.ref, body, s.manager)
		} else {
			after, err = w.client.Apply(ctx, res.ref, body, s.manager, force)
		}
		return err
	})
	return after, err
}

// patch sends a merge patch that changes none of the manifest's values.
func (w *writer) patch(ctx context.Context, patch map[string]any) error {
	after, err := w.client.Merge(ctx, w.resource.ref, patch, w.spec.manager)
	if err != nil {
		return w.handleError(ctx, err)
	}
	w.resource.setFromResponse(after)
	return nil
}

// takeOver sends a takeoverPatch. The apply has to follow it.
func (w *writer) takeOver(ctx context.Context, patch map[string]any) error {
	h, hadNoHolder := w.resource.history, len(mark.Holders(w.resource.live)) == 0
	if !w.memory.patched {
		// Without its mark the resource is applied next, also by an engine that starts just now.
		field.Map(patch, "metadata")["annotations"] = map[string]any{mark.Key(w.spec.Name): nil}
	}
	if err := w.patch(ctx, patch); err != nil {
		return err
	}
	h.adopted, h.delivered, w.progress.unfinished = h.adopted || hadNoHolder, noDelivery, true
	return errChanged
}

// recordWrite takes the response to a write of the manifest's values, and the assessment from before it.
func (w *writer) recordWrite(a assessment, after *unstructured.Unstructured) {
	res := w.resource
	if res.live != nil && len(mark.Holders(res.live)) == 0 && !res.history.wasDelivered(w.spec) {
		res.history.adopted = true
	}
	if a.current || a.deleted {
		w.repaired(a)
	}
	res.setFromResponse(after)
}

// handleRefusedApply recreates the resource or removes obstacles, if validation has refused the apply and
// one of those may help.
func (w *writer) handleRefusedApply(ctx context.Context, plan applyPlan, err error) error {
	if w.resource.live == nil || w.progress.removedObstacles || cluster.Outdated(err) || obstacle.Faults(err) == nil {
		return w.handleError(ctx, err)
	}
	if fields := cluster.ImmutableFields(err); len(fields) > 0 {
		return w.recreate(ctx, plan, fields)
	}
	return w.removeObstacles(ctx, plan, err)
}

// handleError reads the resource again if a write failed because it is not as it was seen. It returns
// any other failure as a refusal.
func (w *writer) handleError(ctx context.Context, err error) error {
	res, creating := w.resource, w.resource.live == nil
	if creating && !w.progress.createRefused && res.writeOnly && cluster.Outdated(err) {
		w.progress.createRefused = true
		return errChanged
	}
	conflicts := cluster.Conflicts(err)
	unexpected := len(conflicts) > 0 || cluster.Outdated(err) || res.presumedAbsent && len(cluster.ImmutableFields(err)) > 0
	if !unexpected {
		return w.refused("apply", err)
	}
	if err := res.fetch(ctx); err != nil {
		return readError{err}
	}
	// An aggregated API may refuse the version OnlyCreate although the resource is absent.
	w.progress.createRefused = creating && res.live == nil
	if err := checkConflicts(w.spec, res.observation, conflicts, w.peers); err != nil {
		return err
	}
	w.progress.force = len(conflicts) > 0 && res.live != nil
	return errChanged
}

func (w *writer) refused(action string, err error) error {
	return classifyWriteError(w.spec, ApplyRefused, action, w.resource.ref, err)
}
