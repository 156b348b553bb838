// Package environment reports on each Environment: whether its spec can be honoured beside the
// others, and how many spokes it has. Start reading at Reconcile, below.
//
// A second controller, in owners.go, records on each ProviderConfig which Environment it belongs to.
package environment

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/placement"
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

// nextStatus returns the Environment's status, with its revisions as they are.
func nextStatus(env *fleetv1alpha1.Environment, all fleetv1alpha1.Environments, spokes []kubernetesv1alpha1.ProviderConfig, now time.Time) fleetv1alpha1.EnvironmentStatus {
	s := *env.Status.DeepCopy()
	s.ObservedGeneration, s.Spokes, s.ReachableSpokes = env.Generation, 0, 0
	selectors, refused := all.SpokeSelectors(), map[string]fleetv1alpha1.Membership{}
	for i := range spokes {
		m := selectors.Membership(fleetv1alpha1.SpokeMarksOf(&spokes[i]))
		if slices.Contains(m.Refused, env.Name) {
			refused[spokes[i].Name] = m
		}
		if !m.Admits(env.Name) {
			continue
		}
		if s.Spokes++; meta.IsStatusConditionTrue(spokes[i].Status.Conditions, keys.Reachable) {
			s.ReachableSpokes++
		}
	}

	reason, message := checkSpec(env, all)
	if reason == "" && len(refused) > 0 {
		reason, message = fleetv1alpha1.ReasonSpokeConflict, describeConflict(env.Name, refused)
	}
	c := status.New(keys.Ready, status.Of(reason == ""), reason, message)
	c.ObservedGeneration, c.LastTransitionTime = env.Generation, metav1.NewTime(now).Rfc3339Copy()
	if reason == "" {
		if c.Reason = keys.ReasonAvailable; s.Spokes == 0 {
			c.Message = "spec.spokes selects no ProviderConfig"
		}
	}
	status.Set(&s.Conditions, c)
	if reason == "" || reason == fleetv1alpha1.ReasonAfterNotFound || reason == fleetv1alpha1.ReasonSpokeConflict {
		meta.RemoveStatusCondition(&s.Conditions, keys.Stalled)
	} else {
		c.Type, c.Status = keys.Stalled, metav1.ConditionTrue
		status.Set(&s.Conditions, c)
	}
	return s
}

// checkSpec returns why the Environment's spec cannot be honoured, or no reason.
func checkSpec(env *fleetv1alpha1.Environment, all fleetv1alpha1.Environments) (reason, message string) {
	for _, namespace := range env.ClaimNamespaces() {
		if _, err := all.ForNamespace(namespace); err != nil {
			return fleetv1alpha1.ReasonNamespaceConflict, err.Error()
		}
	}
	if _, err := placement.RulesFor(all, env.ClaimNamespaces()[0], nil); err != nil {
		return fleetv1alpha1.ReasonInvalidSelector, err.Error()
	}
	if cycle := all.Cycle(env.Name); cycle != nil {
		return fleetv1alpha1.ReasonRolloutCycle, "spec.rollout.after goes round in a circle, so no new revision enters: " + strings.Join(cycle, " after ")
	}
	if after := env.After(); after != "" && all.Named(after) == nil {
		return fleetv1alpha1.ReasonAfterNotFound, fmt.Sprintf("spec.rollout.after names Environment %s, which does not exist, so no new revision enters", after)
	}
	return "", ""
}

// describeConflict returns the message for the spokes that an Environment selects and may not use.
func describeConflict(environment string, refused map[string]fleetv1alpha1.Membership) string {
	first := slices.Min(slices.Collect(maps.Keys(refused)))
	message := fmt.Sprintf("spec.spokes selects spoke %s, which %s and gets nothing from this one: narrow the selector, "+
		"or share the spoke with the annotation %s=%s, or move it by setting the annotation %s=%[4]s",
		first, refused[first], fleetv1alpha1.AnnotationSharedWith, environment, fleetv1alpha1.AnnotationOwners)
	if len(refused) > 1 {
		message += fmt.Sprintf("; the same goes for %d more", len(refused)-1)
	}
	return message
}
