package providerconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
)

const (
	// rereadFiles is how often credentials in a file are read again: nothing announces their change.
	rereadFiles = 5 * time.Second
	// recheckDrain is how often the caches are asked what still needs a spoke that is being drained.
	recheckDrain = time.Second
)

type reconciler struct {
	h        *host.Host
	provider *Provider
	objects  *objectIndex
	secrets  *fair.Controller[client.ObjectKey]
}

// Setup adds the controllers of ProviderConfigs and of their Secrets. mgr must be the provider's manager.
func (p *Provider) Setup(ctx context.Context, h *host.Host, mgr mcmanager.Manager) error {
	r := &reconciler{h: h, provider: p, objects: newObjectIndex()}
	p.controller = fair.NewController(fair.Options[string]{Kind: "ProviderConfig", Workers: 4, Watch: r.watch, Reconciler: r})
	r.secrets = fair.NewController(fair.Options[client.ObjectKey]{
		Kind: "SpokeSecret", Workers: 2, Watch: r.objects.waitUntilListed,
		Reconciler: reconcile.TypedFunc[client.ObjectKey](r.reconcileSecret),
	})
	h.Fleet.AgentChanged = p.controller.Add
	h.Fleet.RequestFailed = func(name string) {
		if s := p.spoke(name); s != nil {
			s.requestProbe()
		}
	}
	return errors.Join(
		h.Manager.GetFieldIndexer().IndexField(ctx, &spokev1.ProviderConfig{}, indexBySecret, secretIndexValues),
		h.Manager.Add(r.secrets),
		mgr.Add(capacityWatcher{}))
}

// Reconcile connects to a spoke as its ProviderConfig says, and reports on it.
func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	config := &spokev1.ProviderConfig{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, config); apierrors.IsNotFound(err) {
		r.provider.remove(name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	s := r.provider.spokeFor(config)
	if s.writes.cacheIsBehind(config) {
		return reconcile.Result{}, nil // The watch will tell when the cache has caught up.
	}

	agent, recheck := r.applySpec(ctx, s, config)
	if released, err := r.applyFinalizer(ctx, s, config); err != nil || released {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	seen := snapshot{config: config, hub: s.currentState(), agent: agent}
	err := r.recordCluster(ctx, s, seen)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if seen.dependents, err = r.observeDependents(ctx, config); err != nil {
		return reconcile.Result{}, fmt.Errorf("find what needs the spoke: %w", err)
	}
	if !seen.dependents.none() {
		recheck = recheckDrain
	}

	err = r.writeStatus(ctx, s, config, statusFor(seen, metav1.Now().Rfc3339Copy()))
	return reconcile.Result{RequeueAfter: recheck}, client.IgnoreNotFound(err)
}

// watch feeds both controllers. It returns once every Object is known, so that no spoke is taken for unused.
func (r *reconciler) watch(ctx context.Context) error {
	if err := errors.Join(r.watchConfigs(ctx), r.watchSecrets(ctx)); err != nil {
		return fmt.Errorf("watch spokes: %w", err)
	}
	r.objects.watch(ctx, r.h.Store, func(spoke string) {
		var config spokev1.ProviderConfig
		if r.h.Client.Get(ctx, client.ObjectKey{Name: spoke}, &config) == nil {
			r.configChanged(nil, &config)
		}
	})
	return r.objects.waitUntilListed(ctx)
}

func (r *reconciler) watchConfigs(ctx context.Context) error {
	var configs spokev1.ProviderConfigList
	err := errors.Join(
		changes.Follow(ctx, r.h.Manager.GetCache(), &spokev1.ProviderConfig{}, r.configChanged),
		r.h.Client.List(ctx, &configs, client.UnsafeDisableDeepCopy))
	for i := range configs.Items {
		config := &configs.Items[i]
		// Agents are dialling already, and must not wait until their ProviderConfig is reconciled.
		r.h.Fleet.Register(config.Name, config.Pull(), expectedClusterOf(config).recorded)
		r.configChanged(nil, config)
	}
	return err
}

func (r *reconciler) configChanged(before, after *spokev1.ProviderConfig) {
	r.provider.controller.Add(cmp.Or(after, before).Name)
	for _, key := range append(secretsOf(before), secretsOf(after)...) {
		r.secrets.Add(key)
	}
}

func (r *reconciler) watchSecrets(ctx context.Context) error {
	changed := func(before, after *corev1.Secret) {
		secret := cmp.Or(after, before)
		key := client.ObjectKeyFromObject(secret)
		configs, err := configsUsing(ctx, r.h.Client, key)
		for i := range configs {
			r.provider.controller.Add(configs[i].Name)
		}
		if err != nil || len(configs) > 0 || slices.Contains(secret.Finalizers, finalizerSecret) {
			r.secrets.Add(key)
		}
	}
	var secrets corev1.SecretList
	err := errors.Join(
		changes.Follow(ctx, r.h.Manager.GetCache(), &corev1.Secret{}, changed),
		r.h.Client.List(ctx, &secrets, client.UnsafeDisableDeepCopy))
	for i := range secrets.Items {
		changed(nil, &secrets.Items[i])
	}
	return err
}
