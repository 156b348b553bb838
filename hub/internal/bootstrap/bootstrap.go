// Package bootstrap installs what the hub needs before its controllers start: its namespace, its ID and
// its CRDs. Start with Prepare. NewCRDController then restores the CRDs when someone changes them.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/internal/trust/hubid"
)

// Options say what to install.
type Options struct {
	Namespace string
	// SealedSecrets is false where that CRD belongs to a Sealed Secrets controller.
	SealedSecrets bool
}

// Prepare makes the hub's namespace and installs or upgrades its CRDs. It returns once they are
// served, and writes nothing to a cluster that has them, or newer ones.
func Prepare(ctx context.Context, cfg *rest.Config, o Options) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)); err != nil {
		return err
	}
	c, err := client.NewWithWatch(cfg, client.Options{Scheme: scheme, FieldOwner: "axle"})
	if err != nil {
		return err
	}
	if err := refuseCrossplane(ctx, c); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.Namespace}}
	if err = c.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.Create(ctx, namespace))
	}
	if err != nil {
		return fmt.Errorf("make namespace %s: %w", o.Namespace, err)
	}
	if err := ensureID(ctx, c, o.Namespace); err != nil {
		return err
	}
	return installCRDs(ctx, c, o)
}

// refuseCrossplane fails if Crossplane runs: two control planes would fight over every composite.
func refuseCrossplane(ctx context.Context, c client.Client) error {
	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments, client.MatchingLabels{"app": "crossplane"}); err != nil {
		return fmt.Errorf("look for a running Crossplane: %w", err)
	}
	for _, d := range deployments.Items {
		if ptr.Deref(d.Spec.Replicas, 1) > 0 || d.Status.Replicas > 0 {
			return fmt.Errorf("the Deployment %s/%s runs Crossplane in this cluster, and the two would fight over every "+
				"composite: move over with `axle takeover`, or scale it to zero", d.Namespace, d.Name)
		}
	}
	return nil
}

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
