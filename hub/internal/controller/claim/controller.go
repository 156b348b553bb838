// Package claim reconciles the claims of one XRD. A claim has a set of copies: one composite, or one
// for each spoke that placement chooses. The controller makes, changes and removes them, in waves
// where the Environment asks for that, and sums up their state on the claim.
package claim

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const workers = 16

type controller struct {
	h      *host.Host
	xrd    *apiextensionsv1.CompositeResourceDefinition
	kind   xr.Kind
	queue  *queue.Queue[types.NamespacedName]
	index  index
	fleet  fleet
	usages *inuse.Guard
	// resources watches EnvironmentConfigs and their revisions, once a copy has pinned one.
	resources *watched.Set
	// lastChange is when a composite of this kind last changed, in Unix nanoseconds.
	lastChange atomic.Int64
}

// Start runs the controller for the XRD's claims until ctx ends.
func Start(ctx context.Context, h *host.Host, xrd *apiextensionsv1.CompositeResourceDefinition) error {
	kind, err := xr.KindOf(xrd)
	if err != nil {
		return err
	}
	c := &controller{h: h, xrd: xrd, kind: kind, index: index{entries: map[types.NamespacedName]*entry{}}, fleet: fleet{reader: h.Client}}
	c.queue = queue.New(queue.Options[types.NamespacedName]{
		Kind: kind.Claim.GroupKind().String(), Workers: workers, Lane: c.fleet.lane, Reconcile: c.reconcile,
	})
	c.resources = watched.New(ctx, h.Store, c.configChanged)
	c.usages, err = inuse.NewGuard(ctx, h, func(id lineage.ID) { c.queue.Add(types.NamespacedName{Namespace: id.Namespace, Name: id.Name}) })
	if err != nil {
		go c.queue.Run(ctx) // It only frees the queue, which nothing has been added to.
		return err
	}
	listed := c.watchComposites(ctx)
	go func() {
		// A claim that was reconciled before all its copies were known would be placed anew.
		select {
		case <-listed:
		case <-ctx.Done():
		}
		c.queue.Run(ctx)
	}()
	if err := c.watchFixedKinds(ctx); err != nil {
		return err
	}
	c.watchObjects(ctx)
	c.watchClaims(ctx)
	return nil
}

// errStale asks for another pass, because this one saw the world change under it.
var errStale = apierrors.NewConflict(schema.GroupResource{Resource: "composites"}, "", errors.New("the cache has moved on"))

// lostRace reports whether the error only means that another write came first.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// get returns a resource from the store, or nil if there is none.
func (c *controller) get(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*store.Item, error) {
	item, err := c.h.Store.Get(ctx, kind, key)
	if err == nil || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return item, nil
	}
	return nil, fmt.Errorf("get %s %s: %w", kind.Kind, key.Name, err)
}

func (c *controller) read(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
	item, err := c.get(ctx, kind, key)
	if item == nil {
		return nil, err
	}
	return item.Unstructured(), nil
}

func (c *controller) create(ctx context.Context, u *unstructured.Unstructured) (*store.Item, error) {
	return c.h.Store.Create(ctx, u, xr.FieldManager)
}

func (c *controller) update(ctx context.Context, u *unstructured.Unstructured) (*store.Item, error) {
	return c.h.Store.Update(ctx, u, xr.FieldManager)
}

// busy reports whether the hub is still working through this kind.
func (c *controller) busy(now time.Time) bool {
	return c.queue.Busy() || now.Sub(time.Unix(0, c.lastChange.Load())) < holdStep
}

func (p *pass) event(eventType, reason, format string, args ...any) {
	// The action carries a hash of the message. Without it the
	// recorder would fold the steps of a rollout into a series that shows only the first.
	message := claimtree.Clip(fmt.Sprintf(format, args...), maxEvent)
	p.h.Events.Eventf(p.claim, nil, eventType, reason, reason+"-"+names.Hash(message), "%s", message)
}
