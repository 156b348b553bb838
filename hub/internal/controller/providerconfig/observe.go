package providerconfig

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A snapshot is all that a spoke's status is decided from.
type snapshot struct {
	config *spokev1.ProviderConfig
	hub    connectionState
	agent  delivery.Agent
	// dependents is empty unless the spoke is being drained.
	dependents dependents
}

// foundCluster returns the cluster that deliveries would go to, and whether whoever applies has reached one.
func (s snapshot) foundCluster() (id string, answered bool) {
	if s.config.Pull() {
		return s.agent.ClusterID, s.agent.Connected
	}
	return s.hub.clusterID, s.hub.connected
}

// observeDependents finds what still needs a spoke that is being drained.
func (r *reconciler) observeDependents(ctx context.Context, config *spokev1.ProviderConfig) (dependents, error) {
	if !isDraining(config) {
		return dependents{}, nil
	}
	d := dependents{sets.New[string](), sets.New[string](), sets.New[string]()}
	for _, key := range r.objects.on(config.Name) {
		object, _ := r.h.Store.Peek(objectv1.ObjectKind, key)
		if object != nil && claimOf(object) != "" {
			d.claims.Insert(claimOf(object))
		} else {
			d.objects.Insert(toolscache.NamespacedNameAsObjectName(key).String())
		}
	}
	if err := addRetained(ctx, r.h.Client, config.Name, d.retained); err != nil || !d.none() {
		return d, err
	}
	// The costly checks come last. A claim's copy may have no Object, and the RetainedResource that the
	// last Object made as it went may not be in the cache yet.
	if err := r.addClaimsWithCopies(ctx, config.Name, d.claims); err != nil || !d.none() {
		return d, err
	}
	return d, addRetained(ctx, r.h.Reader, config.Name, d.retained)
}

// claimOf returns the namespace/name of the claim that o descends from, if any.
func claimOf(o metav1.Object) string {
	if labels := o.GetLabels(); labels[keys.LabelClaimName] != "" {
		return labels[keys.LabelClaimNamespace] + "/" + labels[keys.LabelClaimName]
	}
	return ""
}

func addRetained(ctx context.Context, from client.Reader, spoke string, names sets.Set[string]) error {
	var records fleetv1.RetainedResourceList
	err := from.List(ctx, &records, client.UnsafeDisableDeepCopy)
	for i := range records.Items {
		if records.Items[i].Spec.Spoke == spoke {
			names.Insert(records.Items[i].Name)
		}
	}
	return err
}

func (r *reconciler) addClaimsWithCopies(ctx context.Context, spoke string, claims sets.Set[string]) error {
	var xrds xpv1.CompositeResourceDefinitionList
	if err := r.h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range xrds.Items {
		composites, err := r.h.Store.List(ctx, xrds.Items[i].ServedCompositeGVK())
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
		for _, c := range composites {
			if c.DeletionTimestamp == nil && claimOf(c) != "" && xr.SpokeOf(c.Unstructured()) == spoke {
				claims.Insert(claimOf(c))
			}
		}
	}
	return nil
}
