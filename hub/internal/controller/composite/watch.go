package composite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// watch starts the watches that queue composites, and returns once the Objects have been listed.
func (r *reconciler) watch(ctx context.Context) (err error) {
	r.resources = watched.New(ctx, r.h.Store, r.resourceChanged)
	if r.composer.fence, err = fence.New(ctx, r.h, r.queue.Add); err != nil {
		return err
	}
	if r.usages, err = inuse.NewGuard(ctx, r.h, r.queue.Add); err != nil {
		return err
	}
	if r.pauses, err = pause.NewFinder(ctx, r.h, r.queue.Add); err != nil {
		return err
	}
	if err := r.watchDefinitions(ctx); err != nil {
		return fmt.Errorf("watch for %s: %w", r.kind.Kind, err)
	}
	// Secrets are watched in the store, which learns of a change after the manager's cache does.
	// So a woken composite sees the change in both.
	r.h.Store.Watch(ctx, connection.SecretKind, func(before, after *store.Item) {
		r.wakeDependents(lineage.To(connection.SecretKind, cmp.Or(after, before)).ID(), r.queue.Add)
	})
	r.h.Store.Subscribe(ctx, r.kind, store.Watcher{Changed: func(_, _ *store.Item) {}, Deleting: func(last *store.Item) {
		// The garbage collector deletes the children of a composite that went before its finalizer
		// ran. They must not take that for a collection after a restore.
		if removal.DeletedDespiteFinalizer(last, keys.FinalizerComposite) {
			r.h.Causes.RecordDeletedDespiteFinalizer(last)
		}
	}})
	r.resources.Watch(r.kind)
	select {
	case <-ctx.Done():
	case <-r.resources.Watch(objectv1.ObjectKind): // A composite that is made again must find its children.
	}
	return nil
}

// watchDefinitions follows XRDs, Compositions, revisions and Functions. A change to one concerns many
// composites, so they are queued as resyncs: one claim's edit should not wait for them all.
func (r *reconciler) watchDefinitions(ctx context.Context) error {
	compositionChanged := func(spec *v1.CompositionSpec) {
		r.dependencies.Wake(compositionsTopic(spec.CompositeTypeRef.GroupVersionKind().GroupKind()), r.queue.Resync)
	}
	cache := r.h.Manager.GetCache()
	return errors.Join(
		changes.Follow(ctx, cache, &v1.CompositeResourceDefinition{}, func(before, after *v1.CompositeResourceDefinition) {
			r.dependencies.Wake(definitionsTopic(cmp.Or(after, before).Spec.Group), r.queue.Resync)
		}),
		changes.Follow(ctx, cache, &v1.Composition{}, func(before, after *v1.Composition) {
			if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
				compositionChanged(&cmp.Or(after, before).Spec)
			}
		}),
		changes.Follow(ctx, cache, &v1.CompositionRevision{}, func(before, after *v1.CompositionRevision) {
			if after == nil {
				r.composer.programs.byRevision.Delete(before.Name)
			}
			compositionChanged(&cmp.Or(after, before).Spec.CompositionSpec)
		}),
		changes.Follow(ctx, cache, &pkgv1.Function{}, func(before, after *pkgv1.Function) {
			if after == nil {
				r.composer.functions.Forget(before.Name)
			}
			r.wakeDependents(lineage.ID{GroupKind: functionKind, Name: cmp.Or(after, before).Name}, r.queue.Resync)
		}))
}

// compositionsTopic is the dependency that stands for all Compositions and revisions of a kind.
func compositionsTopic(kind schema.GroupKind) lineage.ID {
	return lineage.ID{GroupKind: v1.GroupVersion.WithKind(v1.CompositionKind).GroupKind(), Name: kind.String()}
}

// definitionsTopic is the dependency that stands for all XRDs of a group.
func definitionsTopic(group string) lineage.ID {
	return lineage.ID{GroupKind: v1.GroupVersion.WithKind(v1.CompositeResourceDefinitionKind).GroupKind(), Name: group}
}

// wakeDependents queues the composites that read a resource, or its whole kind.
func (r *reconciler) wakeDependents(id lineage.ID, wake func(lineage.ID)) {
	r.dependencies.Wake(id, wake)
	r.dependencies.Wake(lineage.ID{GroupKind: id.GroupKind}, wake)
}

// resourceChanged updates the index, and queues the resource itself, its parent and its dependents.
func (r *reconciler) resourceChanged(e watched.Event) {
	wake, kind := r.queue.Add, r.kind.GroupKind()
	if e.Initial {
		wake = r.queue.Resync
	}
	if e.ID.GroupKind == kind && e.ID.Name != "" {
		if e.After != nil {
			r.index.setLane(e.ID, e.After.Labels[keys.LabelClaimNamespace])
		}
		wake(e.ID)
	}
	oldParent, had := parentOfKind(e.Before, kind)
	parent, has := parentOfKind(e.After, kind)
	if has {
		r.index.addChild(parent, lineage.To(e.Kind, e.After))
		wake(parent)
	}
	if had && (!has || oldParent != parent) {
		r.index.removeChild(oldParent, e.ID, e.After == nil)
		wake(oldParent)
	}
	r.wakeDependents(e.ID, wake)
}

// parentOfKind returns the parent that a resource names, if that is of the given kind. item may be nil.
func parentOfKind(item *store.Item, kind schema.GroupKind) (lineage.ID, bool) {
	if item == nil {
		return lineage.ID{}, false
	}
	parent, ok := lineage.Parent(item)
	return parent.ID(), ok && parent.GroupKind() == kind
}
