// Package rollout carries Composition revisions through the Environments. It judges how each
// Environment's current revision fares, and admits the next one when the gates allow. The claim
// controller then takes that revision through each claim's spokes.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// gather is how long events of composites and spokes are gathered, since a pass looks at them all.
const gather = 250 * time.Millisecond

// controller has a single key, because what enters one Environment depends on the others.
type controller struct {
	h       *host.Host
	queue   *queue.Queue[struct{}]
	pending atomic.Bool
	copies  census
	// replaced holds, by Environment, the resourceVersions that the last write to it has left behind.
	replaced map[string][]string
}

// Setup adds the controller to the hub.
func Setup(_ context.Context, h *host.Host) error {
	return h.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		c := &controller{h: h}
		c.copies = census{store: h.Store, changed: c.wakeSoon}
		c.queue = queue.New(queue.Options[struct{}]{Kind: "Promotion", Reconcile: c.reconcile})
		informers := h.Manager.GetCache()
		if err := errors.Join(
			follow(ctx, informers, &fleetv1alpha1.Environment{}, c.wake),
			follow(ctx, informers, &apiextensionsv1.Composition{}, c.wake),
			follow(ctx, informers, &apiextensionsv1.CompositionRevision{}, c.wake),
			follow(ctx, informers, &apiextensionsv1.CompositeResourceDefinition{}, c.wakeSoon),
			follow(ctx, informers, &kubernetesv1alpha1.ProviderConfig{}, c.wakeSoon),
		); err != nil && ctx.Err() == nil {
			return err
		}
		h.Store.Watch(ctx, xr.ConfigRevisionKind, func(_, _ *store.Item) { c.wakeSoon() })
		c.wake()
		c.queue.Run(ctx)
		return nil
	}))
}

func follow[T client.Object](ctx context.Context, informers cache.Informers, kind T, wake func()) error {
	return changes.Follow(ctx, informers, kind, func(_, _ T) { wake() })
}

func (c *controller) wake() { c.queue.Add(struct{}{}) }

func (c *controller) wakeSoon() {
	if c.pending.CompareAndSwap(false, true) {
		time.AfterFunc(gather, func() {
			c.pending.Store(false)
			c.wake()
		})
	}
}

func (c *controller) reconcile(ctx context.Context, _ struct{}) (time.Duration, error) {
	w, err := c.observe(ctx)
	if err != nil {
		return 0, err
	}
	errs := c.writeAll(ctx, w.plan())
	for _, revision := range w.unpinned {
		errs = append(errs, client.IgnoreNotFound(c.h.Store.Delete(ctx, revision)))
	}
	return w.recheck, errors.Join(errs...)
}

func (c *controller) observe(ctx context.Context) (*world, error) {
	var environments fleetv1alpha1.EnvironmentList
	if err := c.h.Client.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Environments: %w", err)
	}
	w := &world{environments: environments.Items, now: time.Now()}
	configs, err := c.h.Store.List(ctx, xr.ConfigRevisionKind)
	if err != nil {
		return nil, fmt.Errorf("list EnvironmentConfigRevisions: %w", err)
	}
	if len(configs) == 0 && !slices.ContainsFunc(environments.Items, func(e fleetv1alpha1.Environment) bool { return e.Spec.Rollout != nil }) {
		c.copies.watchOnly(ctx, nil)
		return w, nil
	}

	var (
		xrds         apiextensionsv1.CompositeResourceDefinitionList
		compositions apiextensionsv1.CompositionList
		revisions    apiextensionsv1.CompositionRevisionList
		spokes       kubernetesv1alpha1.ProviderConfigList
	)
	for _, list := range []client.ObjectList{&xrds, &compositions, &revisions, &spokes} {
		if err := c.h.Client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list %T: %w", list, err)
		}
	}
	w.addCompositions(compositions.Items, revisions.Items)
	c.copies.watchOnly(ctx, xrds.Items)
	copies, whole, err := c.copies.list(ctx)
	if w.addCopies(copies, spokes.Items); whole {
		w.findUnpinned(configs, copies)
	}
	return w, err
}
