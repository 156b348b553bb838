package object

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// referrersOf lists the Objects whose reference finalizer a resource has.
func referrersOf(o metav1.Object) (referrers []string) {
	for _, finalizer := range o.GetFinalizers() {
		if referrer, ok := strings.CutPrefix(finalizer, objectv1.ReferenceFinalizerPrefix); ok {
			referrers = append(referrers, referrer)
		}
	}
	return referrers
}

// referenceFinalizers adds and removes reference finalizers.
type referenceFinalizers struct {
	store     *store.Store
	resources *watched.Set
}

// sync saves the state with the referents in it, and only then gives them the finalizer, so that none is
// ever set without a record. If the referents are complete, any others lose theirs before their record goes.
func (f referenceFinalizers) sync(ctx context.Context, s *snapshot, st *state, referents []*store.Item, complete bool) error {
	var found []lineage.Reference
	for _, item := range referents {
		if r := (lineage.Reference{APIVersion: item.APIVersion, Kind: item.Kind, Namespace: item.Namespace, Name: item.Name}); !slices.Contains(found, r) {
			found = append(found, r)
		}
	}
	if err := f.remove(ctx, s.item, st.setReferents(found, complete)); err != nil {
		return err
	}
	if err := saveState(ctx, f.store, s, *st); err != nil {
		return err
	}
	for _, r := range found {
		item, err := f.resources.Get(ctx, r.Ref())
		// In a cycle of references, each Object would wait for the other to be deleted.
		if err == nil && item != nil && item.DeletionTimestamp == nil && !f.leadsTo(ctx, item, s.id, sets.New[lineage.ID]()) {
			err = patchFinalizers(ctx, f.store, item, objectv1.ReferenceFinalizer(s.item), objectv1.ProviderKubernetesFinalizer(s.item))
		}
		if err != nil {
			return fmt.Errorf("put a finalizer on %s: %w", r.Ref(), err)
		}
	}
	return nil
}

// leadsTo reports whether item is the given Object, or refers to it directly or through other Objects.
func (f referenceFinalizers) leadsTo(ctx context.Context, item *store.Item, object lineage.ID, visited sets.Set[lineage.ID]) bool {
	id := lineage.To(item.GroupVersionKind(), item).ID()
	if item.GroupVersionKind() != objectv1.ObjectKind || visited.Has(id) {
		return false
	}
	visited.Insert(id)
	return id == object || slices.ContainsFunc(recordedReferents(item), func(r lineage.Reference) bool {
		next, _ := f.resources.Get(ctx, r.Ref())
		return next != nil && f.leadsTo(ctx, next, object, visited)
	})
}

// remove takes an Object's finalizer off its referents.
func (f referenceFinalizers) remove(ctx context.Context, object metav1.Object, referents []lineage.Reference) error {
	for _, r := range referents {
		item, err := f.resources.Get(ctx, r.Ref())
		if err == nil && item != nil {
			err = patchFinalizers(ctx, f.store, item, "", objectv1.ReferenceFinalizer(object), objectv1.ProviderKubernetesFinalizer(object))
		}
		if err != nil && !errors.Is(err, watched.ErrNotServed) {
			return fmt.Errorf("take a finalizer off %s: %w", r.Ref(), err)
		}
	}
	return nil
}

// patchFinalizers adds and removes finalizers of any resource on the hub, if that changes them.
func patchFinalizers(ctx context.Context, resources *store.Store, item *store.Item, add string, remove ...string) error {
	next := slices.DeleteFunc(slices.Clone(item.Finalizers), func(f string) bool { return slices.Contains(remove, f) })
	if add != "" && !slices.Contains(next, add) {
		next = append(next, add)
	}
	if slices.Equal(next, item.Finalizers) {
		return nil
	}
	_, err := resources.PatchMetadata(ctx, item, map[string]any{"finalizers": next}, fieldManager)
	return client.IgnoreNotFound(err)
}

// removeOwnFinalizer removes the finalizer of a deleted Object that has nothing left to clean up, unless
// the Object has changed since that was found.
func (r *reconciler) removeOwnFinalizer(ctx context.Context, id lineage.ID) (reconcile.Result, error) {
	_, finalized := r.memories.shared(id)
	if finalized == nil {
		return reconcile.Result{}, nil
	}
	err := patchFinalizers(ctx, r.store, finalized, "", keys.FinalizerObject)
	if apierrors.IsConflict(err) {
		// The Object is reconciled again only once the cache shows the change. Before that, it would
		// come straight back here with no back-off.
		if cached, _ := r.store.Peek(objectv1.ObjectKind, finalized.Key()); cached == nil || cached.ResourceVersion != finalized.ResourceVersion {
			r.queue.Add(id)
			return reconcile.Result{}, nil
		}
	}
	return reconcile.Result{}, err
}
