// Package rollout promotes Composition revisions through the Environments. It works out how healthy
// each Environment's current revision is, and admits the next one when the gates allow. The claim
// controller then takes that revision through each claim's spokes.
//
// Start reading at Reconcile, below. observe.go and composites.go read a snapshot, plan.go and
// health.go decide from it with no client and no clock, and apply.go writes.
package rollout

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// batchFor is how long frequent events are batched, since a reconcile looks at every composite and spoke.
const batchFor = 250 * time.Millisecond

// allEnvironments is the controller's only key, because what enters one Environment depends on the others.
type allEnvironments struct{}

type reconciler struct {
	cache      client.Reader
	store      *store.Store
	composites *compositeCache
	writer     writer
}

// Setup adds the controller to the hub.
func Setup(_ context.Context, h *host.Host) error {
	r := &reconciler{cache: h.Client, store: h.Store, writer: writer{client: h.Client, events: h.Events}}
	var c *fair.Controller[allEnvironments]
	c = fair.NewController(fair.Options[allEnvironments]{Kind: "Promotion", Reconciler: r, Watch: func(ctx context.Context) error {
		return r.watch(ctx, h.Manager.GetCache(), func() { c.Add(allEnvironments{}) })
	}})
	return h.Manager.Add(c)
}

func (r *reconciler) watch(ctx context.Context, informers cache.Informers, enqueue func()) error {
	enqueueSoon := fair.Coalesce(batchFor, enqueue)
	watchStore := func(ctx context.Context, kind schema.GroupVersionKind) {
		r.store.Watch(ctx, kind, func(_, _ *store.Item) { enqueueSoon() })
	}
	r.composites = &compositeCache{store: r.store, startWatch: func(kind schema.GroupVersionKind) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		watchStore(ctx, kind)
		return stop
	}}
	watchStore(ctx, xr.ConfigRevisionKind)
	enqueue()
	return errors.Join(
		follow(ctx, informers, &fleetv1alpha1.Environment{}, enqueue),
		follow(ctx, informers, &apiextensionsv1.Composition{}, enqueue),
		follow(ctx, informers, &apiextensionsv1.CompositionRevision{}, enqueue),
		follow(ctx, informers, &apiextensionsv1.CompositeResourceDefinition{}, enqueueSoon),
		follow(ctx, informers, &kubernetesv1alpha1.ProviderConfig{}, enqueueSoon),
	)
}

func follow(ctx context.Context, informers cache.Informers, kind client.Object, enqueue func()) error {
	return changes.Follow(ctx, informers, kind, func(_, _ client.Object) { enqueue() })
}

// Reconcile brings every Environment's revisions up to date, and deletes the EnvironmentConfigRevisions
// that no copy needs.
func (r *reconciler) Reconcile(ctx context.Context, _ allEnvironments) (reconcile.Result, error) {
	s, err := r.observe(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := makePlan(s)
	errs := r.writer.writeAll(ctx, p.environments)
	for _, revision := range p.unpinned {
		errs = append(errs, client.IgnoreNotFound(r.store.Delete(ctx, revision)))
	}
	return reconcile.Result{RequeueAfter: p.recheck}, errors.Join(errs...)
}
