package composite

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// withdraw deletes a deleted composite's children, and lets it go once they are gone. It needs no
// Composition, so that a broken one blocks nothing.
func (t *turn) withdraw(ctx context.Context) error {
	finalizers := t.stored.GetFinalizers()
	if !slices.Contains(finalizers, keys.FinalizerComposite) {
		return errReleased
	}
	if err := t.observe(ctx); err != nil {
		return err
	}
	if err := t.resumeChildren(ctx); err != nil {
		return err
	}
	if err := t.confirmAbsent(ctx); err != nil {
		return err
	}
	cause, err := t.cause(ctx)
	if err != nil {
		return err
	}
	if deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Left {
		err = t.abandon(ctx)
	} else {
		err = t.dismantle(ctx, cause)
	}
	if err != nil {
		return err
	}
	remaining := slices.DeleteFunc(finalizers, func(f string) bool { return f == keys.FinalizerComposite })
	if _, err := t.patchMetadata(ctx, t.stored, map[string]any{"finalizers": remaining}); err != nil {
		return fmt.Errorf("remove the finalizer: %w", err)
	}
	return errReleased
}

// confirmAbsent asks the API server about listed children that were never seen to go. One whose
// creation lost its reply may exist and not be in the cache yet.
func (t *turn) confirmAbsent(ctx context.Context) error {
	for _, c := range t.found {
		if c.live != nil || c.ref.Name == "" || t.deleted[c.ref.ID()] || slices.ContainsFunc(t.children, is(c.ref.ID())) {
			continue
		}
		live, err := t.liveMetadata(ctx, c.ref)
		if err != nil {
			return err
		}
		if live != nil && metav1.IsControlledBy(live, t.stored) {
			return errStale
		}
	}
	return nil
}

// cause says why the composite is being deleted. It is found out once, while what tells is still there.
func (t *turn) cause(ctx context.Context) (deletion.Cause, error) {
	if orphan.Asked(t.stored) { // A second deletion can add that.
		return deletion.Orphaned, nil
	}
	if t.memory.cause == "" {
		atStake := slices.ContainsFunc(t.found, func(c child) bool { return c.live != nil && removal.DataOf(c.live).Possible() })
		cause, err := t.h.Causes.Of(ctx, t.kind, t.stored, atStake)
		if err != nil {
			return "", err
		}
		t.memory.cause = cause
	}
	return t.memory.cause, nil
}

// abandon frees the children from the garbage collector. A composite of the same name takes them back.
func (t *turn) abandon(ctx context.Context) error {
	for _, c := range t.found {
		if c.live != nil && c.live.GetDeletionTimestamp() == nil && metav1.GetControllerOfNoCopy(c.live) != nil {
			if _, err := t.setController(ctx, c.live, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// dismantle leaves alone a child without an owner reference: that is how an orphaning deletion looks
// once the garbage collector has done its part.
func (t *turn) dismantle(ctx context.Context, cause deletion.Cause) error {
	if err := t.usages.Check(ctx, t.ref.ID(), t.kind.GroupKind(), t.stored); err != nil {
		return err
	}
	t.found = slices.DeleteFunc(t.found, func(c child) bool { return c.live == nil || metav1.GetControllerOfNoCopy(c.live) == nil })
	if len(t.found) == 0 {
		return t.unpublish(ctx)
	}
	// Under a stale owner a child would take its deletion for the garbage collector's.
	if err := t.reclaim(ctx); err != nil {
		return err
	}
	children := make([]*unstructured.Unstructured, len(t.found))
	for i, c := range t.found {
		children[i] = c.live
	}
	if err := t.remove(ctx, children, cause, false); err != nil {
		return err
	}
	for _, u := range children {
		if synced := conditionOf(u, keys.Synced); synced.Status == metav1.ConditionFalse {
			return waitf("waiting for %s to be deleted: %s", refTo(u), synced.Message)
		}
	}
	return waitf("waiting for %s to be deleted", refTo(children[0]))
}
