package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

const ownersFieldManager = "axle-environment"

// allConfigs is the key that stands for every ProviderConfig.
var allConfigs = lineage.Ref{}

// An ownerRecorder writes on each ProviderConfig, of any provider, which Environment it belongs to.
type ownerRecorder struct {
	cache   client.Client
	store   *store.Store
	configs *watched.Set
	queue   *fair.Controller[lineage.Ref]
}

func newOwnerController(h *host.Host) *fair.Controller[lineage.Ref] {
	r := &ownerRecorder{cache: h.Client, store: h.Store}
	r.queue = fair.NewController(fair.Options[lineage.Ref]{Kind: "EnvironmentOwner", Workers: 2, Reconciler: r, Watch: func(ctx context.Context) error {
		return r.watch(ctx, h.Manager.GetCache())
	}})
	return r.queue
}

func (r *ownerRecorder) watch(ctx context.Context, informers cache.Informers) error {
	r.configs = watched.New(ctx, r.store, func(e watched.Event) {
		if e.After != nil {
			r.queue.Add(lineage.To(e.Kind, e.After))
		}
	})
	r.queue.Add(allConfigs)
	return errors.Join(
		changes.Follow(ctx, informers, &fleetv1alpha1.Environment{}, func(before, after *fleetv1alpha1.Environment) {
			if before == nil || after == nil || before.Generation != after.Generation {
				r.queue.Add(allConfigs)
			}
		}),
		changes.Follow(ctx, informers, changes.Metadata(fence.CRDKind), func(before, after *metav1.PartialObjectMetadata) {
			if fence.IsConfigCRD(cmp.Or(after, before)) {
				r.queue.Add(allConfigs)
			}
		}))
}

// Reconcile records the Environment of one ProviderConfig, or queues them all.
func (r *ownerRecorder) Reconcile(ctx context.Context, ref lineage.Ref) (reconcile.Result, error) {
	var environments fleetv1alpha1.EnvironmentList
	switch err := r.cache.List(ctx, &environments, client.UnsafeDisableDeepCopy); {
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("list Environments: %w", err)
	case len(environments.Items) == 0:
		return reconcile.Result{}, nil
	case ref == allConfigs:
		return reconcile.Result{}, r.queueAll(ctx)
	}
	config, err := r.configs.Get(ctx, ref)
	if config == nil {
		return reconcile.Result{}, err
	}
	owners := fleetv1alpha1.Environments(environments.Items).SpokeSelectors().Membership(fleetv1alpha1.SpokeMarksOf(config)).Record()
	if owners == config.Annotations[fleetv1alpha1.AnnotationOwners] {
		return reconcile.Result{}, nil
	}
	_, err = r.store.PatchMetadata(ctx, config, map[string]any{"annotations": map[string]any{fleetv1alpha1.AnnotationOwners: owners}}, ownersFieldManager)
	// A conflict needs no retry: the write that won queues the ProviderConfig again.
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, fmt.Errorf("record the Environment of %s: %w", ref, err)
	}
	return reconcile.Result{}, nil
}

func (r *ownerRecorder) queueAll(ctx context.Context) error {
	kinds, err := fence.ConfigKinds(ctx, r.cache)
	for _, kind := range kinds {
		configs, listErr := r.configs.List(ctx, kind)
		err = errors.Join(err, listErr)
		for _, config := range configs {
			r.queue.Add(lineage.To(kind, config))
		}
	}
	return err
}
