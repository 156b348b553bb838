package composite

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// reconcileDelete removes a deleted composite's children, and then its finalizer. It needs no
// Composition, so that a broken one blocks nothing.
func (r *reconciler) reconcileDelete(ctx context.Context, c composite, read *reader, mem *memory) outcome {
	finalizers := c.object.GetFinalizers()
	if !slices.Contains(finalizers, keys.FinalizerComposite) {
		return outcome{composite: c, released: true}
	}
	found, err := observeChildren(ctx, read, c)
	if err == nil {
		err = r.write.resumeChildren(ctx, found)
	}
	if err == nil {
		err = r.write.confirmAbsent(ctx, c, unaccountedFor(found, read.indexed))
	}
	if err == nil {
		found, err = r.removeChildren(ctx, c, found, read.kinds, mem)
	}
	if err != nil {
		return outcome{composite: c, children: found, err: err}
	}
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return f == keys.FinalizerComposite })
	if _, err := r.write.patchMetadata(ctx, c.object, map[string]any{"finalizers": finalizers}); err != nil {
		return outcome{composite: c, children: found, err: fmt.Errorf("remove the finalizer: %w", err)}
	}
	return outcome{composite: c, released: true}
}

// unaccountedFor returns the listed children that the watches have shown neither present nor deleted.
func unaccountedFor(found children, indexed indexedChildren) (refs []lineage.Ref) {
	for _, c := range found {
		if id := c.ref.ID(); c.live == nil && id.Name != "" && !indexed.deleted.Has(id) && !slices.ContainsFunc(indexed.present, hasID(id)) {
			refs = append(refs, c.ref)
		}
	}
	return refs
}

// confirmAbsent asks the API server about children that the cache lacks. One whose creation lost its
// reply may exist and not be in the cache yet.
func (w writer) confirmAbsent(ctx context.Context, c composite, refs []lineage.Ref) error {
	for _, ref := range refs {
		if live, err := w.liveMetadata(ctx, ref); err != nil {
			return err
		} else if live != nil && metav1.IsControlledBy(live, c.object) {
			return errStale
		}
	}
	return nil
}

// deletionCause says why the composite is being deleted. It is worked out once, because the evidence,
// such as a namespace in deletion, does not last.
func deletionCause(ctx context.Context, causes *removal.Causes, c composite, found children, mem *memory) (deletion.Cause, error) {
	if orphan.Requested(c.object) { // A second deletion can add --cascade=orphan.
		return deletion.Orphaned, nil
	}
	if mem.deletionCause == "" {
		dataAtStake := slices.ContainsFunc(found.existing(), func(u *unstructured.Unstructured) bool { return removal.DataOf(u).Possible() })
		cause, err := causes.Of(ctx, c.ref.GroupVersionKind, c.object, dataAtStake)
		if err != nil {
			return "", err
		}
		mem.deletionCause = cause
	}
	return mem.deletionCause, nil
}

// orphanChildren frees the children from the garbage collector. A composite of the same name takes them back.
func (w writer) orphanChildren(ctx context.Context, c composite, found children) error {
	for _, u := range found.existing() {
		if u.GetDeletionTimestamp() == nil && metav1.GetControllerOfNoCopy(u) != nil {
			if _, err := w.setController(ctx, c, u, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeChildren orphans the children, or deletes them and, once they are gone, the connection secret.
// It returns the children to report on, and no error only when it waits for none.
func (r *reconciler) removeChildren(ctx context.Context, c composite, found children, kinds definedKinds, mem *memory) (children, error) {
	cause, err := deletionCause(ctx, r.h.Causes, c, found, mem)
	if err != nil {
		return found, err
	}
	if deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Left {
		return found, r.write.orphanChildren(ctx, c, found)
	}
	if err := r.usages.Check(ctx, c.ref.ID(), c.ref.GroupKind(), c.object); err != nil {
		return found, err
	}
	// A child without an owner reference stays: that is how an orphaning deletion looks once the
	// garbage collector has done its part.
	found = slices.DeleteFunc(found, func(child child) bool { return child.live == nil || metav1.GetControllerOfNoCopy(child.live) == nil })
	if len(found) == 0 {
		if key, ok := connection.KeyOf(c.object); ok {
			return nil, r.write.secrets.Unpublish(ctx, c.connectionSecret(key))
		}
		return nil, nil
	}
	// Under a stale owner a child would take its deletion for the garbage collector's.
	if err := r.write.reclaimChildren(ctx, c, found); err != nil {
		return found, err
	}
	remaining := found.existing()
	return found, cmp.Or(r.remover(c, kinds).remove(ctx, remaining, deletion.Facts{Cause: cause}), waitForDeletion(remaining))
}

// waitForDeletion names the first child that fails to go, or else the first child.
func waitForDeletion(remaining []*unstructured.Unstructured) error {
	for _, u := range remaining {
		if synced := conditionOf(u, keys.Synced); synced.Status == metav1.ConditionFalse {
			return blocked.Waitingf("waiting for %s to be deleted: %s", refTo(u), synced.Message)
		}
	}
	return blocked.Waitingf("waiting for %s to be deleted", refTo(remaining[0]))
}
