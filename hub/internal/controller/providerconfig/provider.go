// Package providerconfig is the hub's multicluster-runtime provider. It turns each ProviderConfig in push
// mode into a cluster, and engages that with the multicluster manager while it is the cluster that the
// ProviderConfig has recorded. It also writes each spoke's status, and keeps a ProviderConfig and its
// credentials from deletion while Objects need them.
//
// Start with Reconcile in controller.go. No reconcile waits for a spoke: each connects and is probed in
// goroutines of its own (spoke.go, connection.go). The decisions are in identity.go and status.go.
package providerconfig

import (
	"context"
	"errors"
	"sync"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/clusters"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
)

const allowLocalFlag = "allow-local-credentials"

// Options are the provider's flags.
type Options struct {
	// AllowLocal lets a ProviderConfig have the hub read its own files and run programs.
	AllowLocal bool
}

// AddFlags registers the flags and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.AllowLocal, allowLocalFlag, false,
		"Let spokes' credentials run programs on the hub and read its files and environment")
}

// Provider gives the multicluster manager its clusters. Each has the name of its ProviderConfig.
type Provider struct {
	fleet       *delivery.Fleet
	credentials credentialLoader
	controller  *fair.Controller[string]

	// Start sets these before anything is reconciled.
	ctx     context.Context
	manager multicluster.Aware

	// engaged holds the clusters that the manager has been given. The library's clusters.Clusters does not
	// fit: it stops a cluster before it starts the replacement, and the stopped one then removes the new one by name.
	engaged *clusters.Registry[*connection]
	// spokes holds a *spoke by name, also for a ProviderConfig that yields no cluster.
	spokes sync.Map
}

var (
	_ multicluster.Provider         = (*Provider)(nil)
	_ multicluster.ProviderRunnable = (*Provider)(nil)
)

// NewProvider returns a provider for a multicluster manager, with which Setup must then be called.
func NewProvider(h *host.Host, o Options) *Provider {
	return &Provider{
		fleet: h.Fleet, engaged: newRegistry(),
		credentials: credentialLoader{client: h.Client, hub: h.Manager.GetConfig(), allowLocal: o.AllowLocal},
	}
}

func newRegistry() *clusters.Registry[*connection] {
	registry := clusters.NewRegistry[*connection]()
	registry.EqualClusters = func(a, b *connection) bool { return a == b } // The default cannot compare transports.
	return registry
}

// Start reconciles ProviderConfigs, and engages their clusters with manager, until ctx ends. The
// multicluster manager calls it on the leading replica.
func (p *Provider) Start(ctx context.Context, manager multicluster.Aware) error {
	p.ctx, p.manager = ctx, manager
	return p.controller.Start(ctx)
}

// Get returns a spoke's cluster, whose client reads from the API server. The error is
// multicluster.ErrClusterNotFound for a spoke in pull mode, one whose credentials have not worked yet, and
// one that leads to another cluster than the recorded one.
func (p *Provider) Get(ctx context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	return p.engaged.Get(ctx, name)
}

// IndexField always fails, as the clusters' caches are not started.
func (p *Provider) IndexField(context.Context, client.Object, string, client.IndexerFunc) error {
	return errors.New("a spoke has no cache to index")
}

// engage makes c the cluster of a spoke, or with nil leaves it without one.
func (p *Provider) engage(spoke string, c *connection) (err error) {
	name := multicluster.ClusterName(spoke)
	old, _ := p.engaged.GetTyped(p.ctx, name) // nil if there is none
	if c == old {
		return nil
	}
	if old != nil {
		defer old.disengage() // Last, so that new credentials for the same cluster leave no moment without an engine.
	}
	if c != nil {
		var ctx context.Context
		ctx, c.disengage = context.WithCancel(c.ctx)
		if err = errors.Join(p.engaged.AddOrReplace(ctx, name, c), p.manager.Engage(ctx, name, c)); err == nil {
			return nil
		}
		c.disengage()
	}
	p.engaged.Remove(name)
	return err
}

// spoke returns nil for a name that has not been reconciled.
func (p *Provider) spoke(name string) *spoke {
	found, _ := p.spokes.Load(name)
	s, _ := found.(*spoke)
	return s
}

// spokeFor returns a ProviderConfig's spoke. One that was deleted and made again starts afresh.
func (p *Provider) spokeFor(config *spokev1.ProviderConfig) *spoke {
	if s := p.spoke(config.Name); s != nil {
		if s.uid == config.UID {
			return s
		}
		p.remove(config.Name)
	}
	s := newSpoke(p, config)
	p.spokes.Store(config.Name, s)
	return s
}

// remove forgets a spoke, and leaves its resources as they are.
func (p *Provider) remove(name string) {
	if s := p.spoke(name); s != nil {
		s.disconnect()
		p.spokes.Delete(name)
	}
	p.fleet.Unregister(name)
}
