// Package environment reports on each Environment: whether its spec can be honoured beside the
// others, and how many spokes it has. Start reading at Reconcile, below, and nextStatus in status.go.
//
// A second controller, in owners.go, records on each ProviderConfig which Environment it belongs to.
package environment

import (
	"context"
	"fmt"
	"time"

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
	if err := h.Manager.Add(newOwnerController(h)); err != nil {
		return err
	}
	all := handler.EnqueueRequestsFromMapFunc(r.allEnvironments)
	return ctrl.NewControllerManagedBy(h.Manager).
		For(&fleetv1alpha1.Environment{}).
		Watches(&fleetv1alpha1.Environment{}, all).
		Watches(&kubernetesv1alpha1.ProviderConfig{}, all).
		Complete(r)
}

// allEnvironments queues every Environment, since the status of each depends on all the others and on all spokes.
func (r *reconciler) allEnvironments(ctx context.Context, _ client.Object) []ctrl.Request {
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

// Reconcile writes an Environment's status, but for the revisions, which package rollout reports.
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
	next.Status = nextStatus(env, environments.Items, spokes.Items, time.Now())
	if equality.Semantic.DeepEqual(env.Status, next.Status) {
		return ctrl.Result{}, nil
	}
	// A conflict needs no retry: the write that won queues the Environment again.
	if err := r.client.Status().Update(ctx, next); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return ctrl.Result{}, fmt.Errorf("write the status of Environment %s: %w", env.Name, err)
	}
	return ctrl.Result{}, nil
}
