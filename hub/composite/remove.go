package composite

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/lineage"
	"github.com/axle-hub/axle/hub/internal/orphan"
	"github.com/axle-hub/axle/hub/internal/store"
)

// prune deletes the children that left the render, once the render has seen all that it depends on:
// a template may drop a resource only because another has not reported yet.
func (t *turn) prune(ctx context.Context) error {
	if len(t.plan.Prune) == 0 {
		return nil
	}
	for _, p := range t.parts {
		if p.created || (t.defined.reportsHealth(p.Existing.GroupVersionKind()) && dig(p.Existing.Object, "status", "conditions") == nil) {
			return waitf("waiting for %s to report before deleting %s", refTo(p.Existing), refTo(t.plan.Prune[0]))
		}
	}
	if !t.steady() {
		return waitf("waiting for the composite's status to settle before deleting %s", refTo(t.plan.Prune[0]))
	}
	if t.restored() && !t.memory.recovered {
		if unobserved := t.unobserved(); len(unobserved) > 0 {
			return waitf("waiting for %s to be observed again before deleting %s", unobserved[0], refTo(t.plan.Prune[0]))
		}
	}
	return t.remove(ctx, t.plan.Prune)
}

// remove deletes the children that are not in use.
func (t *turn) remove(ctx context.Context, children []*unstructured.Unstructured) error {
	var worst error
	// Usages go last, so that each finds the resource that it waits for already in deletion.
	for _, usages := range []bool{false, true} {
		for _, u := range children {
			if u.GetDeletionTimestamp() == nil && (u.GroupVersionKind().GroupKind() == usageKind) == usages {
				worst = first(worst, t.removeChild(ctx, u))
			}
		}
	}
	return worst
}

func (t *turn) removeChild(ctx context.Context, u *unstructured.Unstructured) error {
	if err := t.usages.Check(ctx, t.ref.ID(), u.GroupVersionKind().GroupKind(), u); err != nil {
		return err
	}
	item := &store.Item{}
	item.SetGroupVersionKind(u.GroupVersionKind())
	item.Namespace, item.Name, item.UID, item.ResourceVersion = u.GetNamespace(), u.GetName(), u.GetUID(), u.GetResourceVersion()
	item.Labels = u.GetLabels()
	if err := t.h.Store.DeleteUnchanged(ctx, item); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s: %w", refTo(u), err)
	}
	return nil
}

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
	if err := t.confirmAbsent(ctx); err != nil {
		return err
	}
	collected, err := t.collected(ctx)
	if err != nil {
		return err
	}
	step := t.dismantle
	if collected || orphan.Asked(t.stored) {
		step = t.abandon
	}
	if err := step(ctx); err != nil {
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

// collected reports whether the garbage collector deleted the composite because its controller is
// absent or has another UID, as after a restore. Nobody asked for that deletion.
func (t *turn) collected(ctx context.Context) (bool, error) {
	ref, ok := lineage.Controller(t.stored)
	if !ok {
		return false, nil
	}
	uid := metav1.GetControllerOfNoCopy(t.stored).UID
	if cached, err := t.resources.Get(ctx, ref); err == nil && cached != nil && cached.GetUID() == uid {
		return false, nil
	}
	live, err := t.liveMetadata(ctx, ref)
	return live == nil || live.UID != uid, err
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
func (t *turn) dismantle(ctx context.Context) error {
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
	if err := t.remove(ctx, children); err != nil {
		return err
	}
	for _, u := range children {
		if synced := conditionOf(u, keys.Synced); synced.Status == metav1.ConditionFalse {
			return waitf("waiting for %s to be deleted: %s", refTo(u), synced.Message)
		}
	}
	return waitf("waiting for %s to be deleted", refTo(children[0]))
}
