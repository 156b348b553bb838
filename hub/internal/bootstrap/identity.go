package bootstrap

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/internal/trust/hubid"
)

// ensureID gives a hub that has none an ID. It derives from the hub's cluster, so replicas agree on it,
// and a hub whose namespace was deleted gets the same one again.
func ensureID(ctx context.Context, c client.Client, namespace string) error {
	var held corev1.SecretList
	if err := c.List(ctx, &held, client.InNamespace(namespace), client.HasLabels{hubid.Label}); err != nil {
		return fmt.Errorf("look for the hub's ID: %w", err)
	}
	if len(hubid.In(held.Items)) > 0 {
		return nil
	}
	system := &corev1.Namespace{}
	if err := c.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return fmt.Errorf("derive the hub's ID: %w", err)
	}
	if err := c.Create(ctx, hubid.Secret(namespace, names.Hash(string(system.UID)), time.Now())); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("store the hub's ID: %w", err)
	}
	return nil
}
