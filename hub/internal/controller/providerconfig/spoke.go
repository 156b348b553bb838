// Package providerconfig turns ProviderConfigs into clusters, reports on each, and holds a ProviderConfig and
// its credentials for as long as Objects need them.
package providerconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
)

const allowFlag = "allow-local-credentials"

// Options are the spoke controller's flags.
type Options struct {
	// AllowLocal lets a ProviderConfig have the hub read its own files and run programs.
	AllowLocal bool
}

// AddFlags registers the flags and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.AllowLocal, allowFlag, false,
		"Let spokes' credentials run programs on the hub and read its files and environment")
}

// provider engages a cluster for each ProviderConfig in push mode. No worker of its queues waits for
// a spoke: each connects in a goroutine of its own.
type provider struct {
	h       *host.Host
	options Options
	aware   multicluster.Aware

	configs *queue.Queue[string]
	secrets *queue.Queue[client.ObjectKey]
	users   users
	spokes  sync.Map // of *spoke, by name
}

var _ multicluster.ProviderRunnable = (*provider)(nil)

// Setup adds the spoke controller to the hub.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	p := &provider{h: h, options: o}
	p.configs = queue.New(queue.Options[string]{Kind: "ProviderConfig", Workers: 4, Reconcile: p.reconcile})
	p.secrets = queue.New(queue.Options[client.ObjectKey]{Kind: "SpokeSecret", Workers: 2, Reconcile: p.holdSecret})
	h.Fleet.SpokeChanged = p.configs.Add
	h.Fleet.Trouble = func(name string) {
		if s := p.spoke(name); s != nil {
			s.doubt()
		}
	}
	return errors.Join(
		h.Manager.GetFieldIndexer().IndexField(ctx, &spokev1.ProviderConfig{}, bySecret, indexSecrets),
		h.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return p.Start(ctx, h.Fleet) })))
}

// Start engages spokes with aware until ctx ends.
func (p *provider) Start(ctx context.Context, aware multicluster.Aware) error {
	p.aware = aware
	if err := p.watch(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch spokes: %w", err)
	}
	var secrets sync.WaitGroup
	secrets.Go(func() { p.secrets.Run(ctx) })
	p.configs.Run(ctx)
	secrets.Wait()
	return nil
}

func (p *provider) watch(ctx context.Context) error {
	var configs spokev1.ProviderConfigList
	cache := p.h.Manager.GetCache()
	err := errors.Join(
		changes.Follow(ctx, cache, &spokev1.ProviderConfig{}, p.configChanged),
		p.h.Client.List(ctx, &configs, client.UnsafeDisableDeepCopy))
	for i := range configs.Items {
		// Agents are dialling already, and must not wait for their spoke's turn in the queue.
		p.h.Fleet.Declare(configs.Items[i].Name, configs.Items[i].Pull(), expectationOf(&configs.Items[i]).recorded)
		p.configChanged(nil, &configs.Items[i])
	}

	secretChanged := func(before, after *corev1.Secret) { p.secretChanged(ctx, cmp.Or(after, before)) }
	var secrets corev1.SecretList
	err = errors.Join(err,
		changes.Follow(ctx, cache, &corev1.Secret{}, secretChanged),
		p.h.Client.List(ctx, &secrets, client.UnsafeDisableDeepCopy))
	for i := range secrets.Items {
		secretChanged(nil, &secrets.Items[i])
	}

	p.users.follow(ctx, p.h.Store, func(name string) {
		var config spokev1.ProviderConfig
		if p.h.Client.Get(ctx, client.ObjectKey{Name: name}, &config) == nil {
			p.configChanged(nil, &config)
		}
	})
	return err
}

func (p *provider) configChanged(before, after *spokev1.ProviderConfig) {
	p.configs.Add(cmp.Or(after, before).Name)
	for _, key := range append(secretsOf(before), secretsOf(after)...) {
		p.secrets.Add(key)
	}
}

func (p *provider) secretChanged(ctx context.Context, secret *corev1.Secret) {
	key := client.ObjectKeyFromObject(secret)
	configs, err := p.configsOf(ctx, key)
	for i := range configs {
		p.configs.Add(configs[i].Name)
	}
	if err != nil || len(configs) > 0 || held(secret) {
		p.secrets.Add(key)
	}
}

func (p *provider) spoke(name string) *spoke {
	found, _ := p.spokes.Load(name)
	s, _ := found.(*spoke)
	return s
}
