// Package composition keeps a CompositionRevision for each state of a Composition, and says on the
// Composition whether it is valid. Start at Reconcile in controller.go; plan.go has the decisions.
package composition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
)

// A reconciler's keys are the names of Compositions, which are always cluster-scoped.
type reconciler struct {
	h     *host.Host
	queue *fair.Controller[string]
	// dependencies links Compositions to the value of the label that their revisions carry.
	dependencies waiters.Set[string, string]
	// deleted holds the Compositions whose deletion was seen. Mere absence removes no revision.
	deleted sync.Map
	// staleVersions holds the resourceVersion that each Composition had before its status was last written.
	staleVersions sync.Map
}

// Setup adds the Composition controller to the hub.
func Setup(h *host.Host) error {
	if err := v1.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	r := &reconciler{h: h}
	r.queue = fair.NewController(fair.Options[string]{Kind: v1.CompositionKind, Workers: 2, Watch: r.watch, Reconciler: r})
	return h.Manager.Add(r.queue)
}

func (r *reconciler) watch(ctx context.Context) error {
	cache := r.h.Manager.GetCache()
	var all v1.CompositionList
	err := errors.Join(
		changes.Follow(ctx, cache, &v1.Composition{}, func(before, after *v1.Composition) {
			if after == nil {
				r.deleted.Store(before.Name, true)
			}
			r.queue.Add(cmp.Or(after, before).Name)
		}),
		changes.Follow(ctx, cache, &v1.CompositionRevision{}, func(before, after *v1.CompositionRevision) {
			r.dependencies.Wake(cmp.Or(after, before).Labels[v1.LabelCompositionName], r.queue.Add)
		}),
		r.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy))
	for i := range all.Items {
		r.queue.Resync(all.Items[i].Name)
	}
	return err
}

// Reconcile implements reconcile.TypedReconciler.
func (r *reconciler) Reconcile(ctx context.Context, name string) (none reconcile.Result, _ error) {
	c := &v1.Composition{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, c); apierrors.IsNotFound(err) {
		r.dependencies.Forget(name)
		r.staleVersions.Delete(name)
		return none, r.deleteRevisions(ctx, name)
	} else if err != nil || c.DeletionTimestamp != nil {
		return none, err
	}
	read := c.ResourceVersion
	if stale, _ := r.staleVersions.Load(name); stale == read {
		return none, nil // The cache has yet to show the last status, and wakes the Composition when it does.
	}
	r.deleted.Delete(name)
	r.dependencies.Add(name, revisions.NameLabel(name))

	failure := r.updateRevisions(ctx, c)
	if apierrors.IsConflict(failure) || !status.Set(&c.Status.Conditions, readyCondition(c, failure)) {
		return none, failure
	}
	if err := r.h.Client.Status().Update(ctx, c); err != nil {
		return none, errors.Join(failure, client.IgnoreNotFound(err))
	}
	if c.ResourceVersion != read {
		r.staleVersions.Store(name, read)
	}
	return none, failure
}

// updateRevisions makes the Composition's present state its newest revision.
func (r *reconciler) updateRevisions(ctx context.Context, c *v1.Composition) error {
	planFrom := func(reader client.Reader) (plan, error) {
		existing, err := revisions.List(ctx, reader, c.Name, nil)
		if err != nil {
			return plan{}, err
		}
		return planRevisions(c, existing)
	}
	p, err := planFrom(r.h.Client)
	if err != nil || p.empty() {
		return err
	}
	// Numbers must not come from a cache that lacks the revision made a moment ago.
	if p, err = planFrom(r.h.Reader); err != nil {
		return err
	}
	for _, revision := range p.update {
		if err := r.h.Client.Update(ctx, revision); err != nil {
			return fmt.Errorf("update CompositionRevision %s: %w", revision.Name, err)
		}
	}
	if p.create != nil {
		if err := r.h.Client.Create(ctx, p.create); err != nil {
			return fmt.Errorf("create CompositionRevision %s: %w", p.create.Name, err)
		}
	}
	return nil
}

// deleteRevisions removes a deleted Composition's revisions, except those that a composite still refers to.
func (r *reconciler) deleteRevisions(ctx context.Context, name string) error {
	if _, seen := r.deleted.Load(name); !seen {
		return nil
	}
	existing, err := revisions.List(ctx, r.h.Client, name, nil)
	if err != nil {
		return err
	}
	used, err := r.revisionsInUse(ctx, revisions.Newest(existing))
	if err != nil {
		return err
	}
	for i := range existing {
		if old := &existing[i]; !used[old.Name] {
			if err := r.h.Client.Delete(ctx, old, client.Preconditions{UID: &old.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete CompositionRevision %s: %w", old.Name, err)
			}
		}
	}
	r.deleted.Delete(name)
	return nil
}

// revisionsInUse names the revisions of all composites of the kind that newest, which may be nil, is for.
func (r *reconciler) revisionsInUse(ctx context.Context, newest *v1.CompositionRevision) (map[string]bool, error) {
	if newest == nil {
		return nil, nil
	}
	var xrds v1.CompositeResourceDefinitionList
	if err := r.h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list XRDs: %w", err)
	}
	kind := newest.Spec.CompositeTypeRef.GroupVersionKind()
	for i := range xrds.Items {
		if served := xrds.Items[i].ServedCompositeGVK(); served.GroupKind() == kind.GroupKind() {
			kind = served // The version that a revision names may not be served.
			break
		}
	}
	composites, err := r.h.Store.List(ctx, kind)
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	used := map[string]bool{}
	for _, item := range composites {
		used[field.Text(item.Unstructured().Object, "spec", "compositionRevisionRef", "name")] = true
	}
	return used, nil
}
