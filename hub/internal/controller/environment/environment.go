// Package environment reports on each Environment: whether its spec can be honoured beside the
// others, and how many spokes it has. It also records on each ProviderConfig whose it is.
package environment

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
)

type reconciler struct{ client client.Client }

// Setup adds the controller to the hub.
func Setup(_ context.Context, h *host.Host) error {
	r := &reconciler{client: h.Client}
	if err := h.Manager.Add(&ownerRecorder{h: h}); err != nil {
		return err
	}
	all := handler.EnqueueRequestsFromMapFunc(r.all)
	return ctrl.NewControllerManagedBy(h.Manager).
		For(&fleetv1alpha1.Environment{}).
		Watches(&fleetv1alpha1.Environment{}, all).
		Watches(&kubernetesv1alpha1.ProviderConfig{}, all).
		Complete(r)
}

func (r *reconciler) all(ctx context.Context, _ client.Object) []ctrl.Request {
	var list fleetv1alpha1.EnvironmentList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Environments")
	}
	requests := make([]ctrl.Request, len(list.Items))
	for i := range list.Items {
		requests[i].Name = list.Items[i].Name
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var environments fleetv1alpha1.EnvironmentList
	if err := r.client.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, fmt.Errorf("list Environments: %w", err)
	}
	env := fleetv1alpha1.Environments(environments.Items).Named(req.Name)
	if env == nil {
		revisions.DeleteSeries(req.Name)
		return ctrl.Result{}, nil
	}
	revisions.StartSeries(env.Name)
	var spokes kubernetesv1alpha1.ProviderConfigList
	if err := r.client.List(ctx, &spokes, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, fmt.Errorf("list ProviderConfigs: %w", err)
	}

	next := env.DeepCopy()
	observe(next, environments.Items, spokes.Items)
	if equality.Semantic.DeepEqual(env.Status, next.Status) {
		return ctrl.Result{}, nil
	}
	// A conflict needs no retry: the write that won brings the Environment back.
	if err := r.client.Status().Update(ctx, next); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return ctrl.Result{}, fmt.Errorf("write the status of Environment %s: %w", env.Name, err)
	}
	return ctrl.Result{}, nil
}
