package rollout

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/lookup"
)

// Tenants counts the Objects that name a spoke which is to be removed. It fails if there is no such
// spoke, or if a Source would make it again, and its agent would have been revoked for nothing.
func (h Hub) Tenants(ctx context.Context, spoke string) (n int, err error) {
	config := &kubernetesv1alpha1.ProviderConfig{}
	if err := h.Get(ctx, client.ObjectKey{Name: spoke}, config); err != nil {
		return 0, err
	}
	// A Source that prunes marks a spoke that has left its folder. Of any other that cannot be told.
	if source := config.Annotations[fleetv1alpha1.AnnotationSource]; config.Annotations[keys.AnnotationPrunedBy] == "" {
		if prunes, err := h.prunes(ctx, source); err != nil {
			return 0, err
		} else if prunes {
			return 0, fmt.Errorf("spoke %s comes from Source %s, which would make it again: take its file out of git, and wait until `kubectl get sources` shows that", spoke, source)
		}
	}
	err = h.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		if spokeOfObject(u) == spoke {
			n++
		}
		return nil
	})
	return n, err
}

// prunes reports whether there is a Source of that name which prunes at present.
func (h Hub) prunes(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	source := &fleetv1alpha1.Source{}
	err := h.Get(ctx, client.ObjectKey{Name: name}, source)
	return err == nil && source.Spec.Prune && !source.Spec.Suspend, client.IgnoreNotFound(err)
}

func spokeOfObject(u *unstructured.Unstructured) string {
	spec := objectv1.ObjectSpec{ProviderConfigRef: &objectv1.ConfigReference{Name: lookup.Text(u, "spec", "providerConfigRef", "name")}}
	return spec.Spoke()
}

// Remove deletes the spoke's ProviderConfig. With orphan, that does not wait for the spoke's Objects,
// which then leave their resources behind.
func (h Hub) Remove(ctx context.Context, spoke string, orphan bool) error {
	config := &kubernetesv1alpha1.ProviderConfig{}
	config.Name = spoke
	if err := h.Delete(ctx, config); err != nil || !orphan {
		return err
	}
	err := edit(ctx, h, spoke, func(config *kubernetesv1alpha1.ProviderConfig) error {
		if config.DeletionTimestamp == nil {
			return fmt.Errorf("ProviderConfig %s has been made again: take it out of git first", spoke)
		}
		controllerutil.RemoveFinalizer(config, keys.FinalizerSpoke)
		return nil
	})
	return client.IgnoreNotFound(err)
}
