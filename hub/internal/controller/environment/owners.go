package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// An ownerRecorder writes on each ProviderConfig, of any provider, which Environment it belongs to.
type ownerRecorder struct {
	h       *host.Host
	configs *watched.Set
	// queue holds ProviderConfigs, and the zero Ref for all of them.
	queue *queue.Queue[lineage.Ref]
}

// Start records owners until ctx ends.
func (r *ownerRecorder) Start(ctx context.Context) error {
	r.queue = queue.New(queue.Options[lineage.Ref]{Kind: "EnvironmentOwner", Workers: 2, Reconcile: r.reconcile})
	r.configs = watched.New(ctx, r.h.Store, func(e watched.Event) {
		if e.After != nil {
			r.queue.Add(lineage.To(e.Kind, e.After))
		}
	})
	informers := r.h.Manager.GetCache()
	err := errors.Join(
		changes.Follow(ctx, informers, &fleetv1alpha1.Environment{}, func(before, after *fleetv1alpha1.Environment) {
			if before == nil || after == nil || before.Generation != after.Generation {
				r.queue.Add(lineage.Ref{})
			}
		}),
		changes.Follow(ctx, informers, changes.Metadata(fence.CRDKind), func(before, after *metav1.PartialObjectMetadata) {
			if fence.IsConfigCRD(cmp.Or(after, before)) {
				r.queue.Add(lineage.Ref{})
			}
		}))
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("record the Environments of ProviderConfigs: %w", err)
	}
	r.queue.Add(lineage.Ref{})
	r.queue.Run(ctx)
	return nil
}

func (r *ownerRecorder) reconcile(ctx context.Context, ref lineage.Ref) (time.Duration, error) {
	var environments fleetv1alpha1.EnvironmentList
	if err := r.h.Client.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return 0, fmt.Errorf("list Environments: %w", err)
	}
	switch {
	case len(environments.Items) == 0:
		return 0, nil
	case ref == lineage.Ref{}:
		return 0, r.queueAll(ctx)
	}
	config, err := r.configs.Get(ctx, ref)
	if config == nil {
		return 0, err
	}
	owners := fleetv1alpha1.Environments(environments.Items).SpokeSelectors().Membership(fleetv1alpha1.SpokeMarksOf(config)).Record()
	if owners == config.Annotations[fleetv1alpha1.AnnotationOwners] {
		return 0, nil
	}
	_, err = r.h.Store.PatchMetadata(ctx, config, map[string]any{"annotations": map[string]any{fleetv1alpha1.AnnotationOwners: owners}}, "axle-environment")
	// A conflict needs no retry: the write that won brings the ProviderConfig back.
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return 0, fmt.Errorf("record the Environment of %s: %w", ref, err)
	}
	return 0, nil
}

func (r *ownerRecorder) queueAll(ctx context.Context) error {
	kinds, err := fence.ConfigKinds(ctx, r.h.Client)
	for _, kind := range kinds {
		configs, listErr := r.configs.List(ctx, kind)
		err = errors.Join(err, listErr)
		for _, config := range configs {
			r.queue.Add(lineage.To(kind, config))
		}
	}
	return err
}
