// Package retainedresource reconciles RetainedResources, the records of resources that were not deleted
// because they hold data. It carries out a record's spec.action, and deletes the record once that is done
// or an Object has taken the resource back.
//
// Start at Reconcile. The decisions are in plan.go, and apply.go acts on them.
package retainedresource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/delivery/mirror"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

const (
	fieldManager = "axle-retained"
	workers      = 2
)

// A reconciler knows records by name, since RetainedResources are cluster-scoped.
type reconciler struct {
	h         *host.Host
	queue     *fair.Controller[string]
	resources *watched.Set

	// A record waits for an Object to want its resource, for the report on a request, or for a change on the hub.
	awaitWant   waiters.Set[string, target.Key]
	awaitReport waiters.Set[string, string]
	awaitChange waiters.Set[string, lineage.ID]
	// requested holds the spoke of each record whose action is under way.
	requested sync.Map
}

// Setup adds the RetainedResource controller to the hub.
func Setup(ctx context.Context, h *host.Host) error {
	r := &reconciler{h: h}
	r.queue = fair.NewController(fair.Options[string]{Kind: "RetainedResource", Workers: workers, Watch: r.watch, Reconciler: r})
	mirror.OnReport(h.Fleet, func(request string) { r.awaitReport.Wake(request, r.queue.Add) })
	return errors.Join(removal.IndexRecords(ctx, h.Manager.GetFieldIndexer()), h.Manager.Add(r.queue))
}

func (r *reconciler) watch(ctx context.Context) error {
	r.resources = watched.New(ctx, r.h.Store, func(e watched.Event) { r.awaitChange.Wake(e.ID, r.queue.Add) })
	r.h.Targets.Follow(func(k target.Key) { r.awaitWant.Wake(k, r.queue.Add) })
	var all fleetv1.RetainedResourceList
	err := errors.Join(
		changes.Follow(ctx, r.h.Manager.GetCache(), &fleetv1.RetainedResource{}, func(before, after *fleetv1.RetainedResource) {
			r.queue.Add(cmp.Or(after, before).Name)
		}),
		r.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy))
	if err != nil {
		return fmt.Errorf("watch RetainedResources: %w", err)
	}
	for i := range all.Items {
		r.queue.Resync(all.Items[i].Name)
	}
	return nil
}

// Reconcile takes one record as far as it can go.
func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	record := &fleetv1.RetainedResource{}
	err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, record)
	if err == nil && record.Spec.Action != "" {
		// An action deletes data, and the cache may still show one that has been withdrawn.
		err = r.h.Reader.Get(ctx, client.ObjectKey{Name: name}, record)
	}
	if apierrors.IsNotFound(err) {
		r.forget(name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	apply := r.applyOnSpoke
	if record.Spec.Spoke == "" {
		apply = r.applyOnHub
	}
	done, err := apply(ctx, record)
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{}, err
	case done:
		err := r.h.Client.Delete(ctx, record, client.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion})
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var writeErr error
	if setSynced(record, err) {
		writeErr = client.IgnoreNotFound(r.h.Client.Status().Update(ctx, record))
	}
	if blocked.IsWaiting(err) {
		err = nil
	}
	return reconcile.Result{}, errors.Join(err, writeErr)
}

func (r *reconciler) forget(record string) {
	r.withdrawRequest(record)
	r.awaitWant.Forget(record)
	r.awaitReport.Forget(record)
	r.awaitChange.Forget(record)
}
