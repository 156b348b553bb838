// Package retainedresource carries out people's decisions on RetainedResources, and deletes the record of a
// resource that an Object has taken back.
package retainedresource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

const fieldManager = "axle-retained"

// A Controller reconciles RetainedResources.
type Controller struct {
	h         *host.Host
	queue     atomic.Pointer[queue.Queue[string]] // nil until this hub leads
	resources *watched.Set
	// Records wait for an Object to want their resource, for a report by its name, or for a resource on the hub.
	wanted   waiters.Set[string, target.Key]
	reported waiters.Set[string, string]
	changed  waiters.Set[string, lineage.ID]
	// asked holds, for each record whose action is under way, its spoke.
	asked sync.Map
}

// New returns a controller for the manager to start.
func New(h *host.Host) *Controller { return &Controller{h: h} }

// Reported says that a spoke has news under a name. It does not block.
func (c *Controller) Reported(name string) {
	if q := c.queue.Load(); q != nil {
		c.reported.Wake(name, q.Add)
	}
}

// Start runs the controller until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	q := queue.New(queue.Options[string]{Kind: "RetainedResource", Workers: 2, Reconcile: c.reconcile})
	c.queue.Store(q)
	c.resources = watched.New(ctx, c.h.Store, func(e watched.Event) { c.changed.Wake(e.ID, q.Add) })
	c.h.Targets.Follow(func(k target.Key) { c.wanted.Wake(k, q.Add) })
	var all fleetv1.RetainedResourceList
	err := errors.Join(
		changes.Follow(ctx, c.h.Manager.GetCache(), &fleetv1.RetainedResource{}, func(before, after *fleetv1.RetainedResource) {
			q.Add(cmp.Or(after, before).Name)
		}),
		c.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy))
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch RetainedResources: %w", err)
	}
	for i := range all.Items {
		q.Resync(all.Items[i].Name)
	}
	q.Run(ctx)
	return nil
}

// A progress says how far a record has come. The zero value has nothing to say.
type progress struct {
	// done is true once nothing is retained any more.
	done bool
	// waiting is why an action has not been carried out.
	waiting string
}

func (c *Controller) reconcile(ctx context.Context, name string) (time.Duration, error) {
	record := &fleetv1.RetainedResource{}
	err := c.h.Client.Get(ctx, client.ObjectKey{Name: name}, record)
	if err == nil && record.Spec.Action != "" {
		// Its word deletes data, and may have been withdrawn.
		err = c.h.Reader.Get(ctx, client.ObjectKey{Name: name}, record)
	}
	if apierrors.IsNotFound(err) {
		c.stopAsking(name)
		c.wanted.Forget(name)
		c.reported.Forget(name)
		c.changed.Forget(name)
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	step := c.onSpoke
	if record.Spec.Spoke == "" {
		step = c.onHub
	}
	p, err := step(ctx, record)
	switch {
	case apierrors.IsConflict(err):
		return 0, err
	case err != nil:
		p.waiting = err.Error()
	case p.done:
		return 0, client.IgnoreNotFound(c.h.Client.Delete(ctx, record, client.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion}))
	}
	return 0, errors.Join(err, c.report(ctx, record, p))
}

func (c *Controller) report(ctx context.Context, record *fleetv1.RetainedResource, p progress) error {
	var changed bool
	if record.Spec.Action == "" {
		changed = meta.RemoveStatusCondition(&record.Status.Conditions, keys.Synced)
	} else if p.waiting != "" {
		synced := status.New(keys.Synced, metav1.ConditionFalse, keys.ReasonWaiting, p.waiting)
		synced.ObservedGeneration = record.Generation
		changed = status.Set(&record.Status.Conditions, synced)
	}
	if !changed {
		return nil
	}
	return client.IgnoreNotFound(c.h.Client.Status().Update(ctx, record))
}
