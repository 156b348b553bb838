package steer

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/lookup"
)

// Tenants counts the Objects that name the spoke. It fails if there is no such spoke.
func (h Hub) Tenants(ctx context.Context, spoke string) (n int, err error) {
	if err := h.Get(ctx, client.ObjectKey{Name: spoke}, &kubernetesv1alpha1.ProviderConfig{}); err != nil {
		return 0, err
	}
	err = h.Each(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		if spokeOfObject(u) == spoke {
			n++
		}
		return nil
	})
	return n, err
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
