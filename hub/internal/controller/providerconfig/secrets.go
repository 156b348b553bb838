package providerconfig

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

const (
	// finalizerSecret is on a spoke's credentials only while the spoke has Objects.
	finalizerSecret = "fleet.axle.dev/in-use"
	// indexBySecret finds ProviderConfigs by the namespace/name of their Secrets.
	indexBySecret = "spoke.secrets"
)

// secretReconciler keeps a Secret from deletion while it has the credentials of any spoke with Objects.
type secretReconciler struct {
	client  client.Client
	objects *objectIndex
}

func (r secretReconciler) Reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	secret := &corev1.Secret{}
	if err := r.client.Get(ctx, key, secret); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	configs, err := configsUsing(ctx, r.client, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	needed := slices.ContainsFunc(configs, func(c spokev1.ProviderConfig) bool { return r.objects.inUse(c.Name) })
	return reconcile.Result{}, client.IgnoreNotFound(setFinalizer(ctx, r.client, secret, finalizerSecret, needed))
}

// configsUsing returns the ProviderConfigs that take credentials from a Secret. They belong to the cache.
func configsUsing(ctx context.Context, cache client.Reader, secret client.ObjectKey) ([]spokev1.ProviderConfig, error) {
	var list spokev1.ProviderConfigList
	err := cache.List(ctx, &list, client.MatchingFields{indexBySecret: secret.String()}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func secretsOf(config *spokev1.ProviderConfig) (all []client.ObjectKey) {
	if config == nil || config.Pull() {
		return nil
	}
	for _, ref := range config.Secrets() {
		all = append(all, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
	}
	return all
}

func secretIndexValues(o client.Object) (values []string) {
	config, _ := o.(*spokev1.ProviderConfig)
	for _, key := range secretsOf(config) {
		values = append(values, key.String())
	}
	return values
}
