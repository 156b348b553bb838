// Package metrics counts the fleet for Prometheus. A scrape reads the hub's caches and makes no
// request. Only the leading replica counts, so that a sum over replicas is right. Start with Collect in
// collector.go: it takes a snapshot, which count.go turns into the gauges of gauges.go.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// cacheWait bounds a scrape that comes while a cache is filling.
const cacheWait = 2 * time.Second

type collector struct {
	host *host.Host

	mu sync.Mutex
	// decoded keeps what the last scrape decoded, since most resources do not change between two.
	decoded map[*store.Item]*resource
}

// Setup has the hub export the fleet's counts for as long as it leads.
func Setup(h *host.Host) error {
	return h.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		c := &collector{host: h}
		if err := metrics.Registry.Register(c); err != nil {
			return fmt.Errorf("export the fleet's counts: %w", err)
		}
		leader.Set(1)
		<-ctx.Done()
		leader.Set(0)
		metrics.Registry.Unregister(c)
		return nil
	}))
}

func (c *collector) Describe(out chan<- *prometheus.Desc) { newGauges().Describe(out) }

// Collect leaves out what is not in the caches, and never counts it as zero.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), cacheWait)
	defer cancel()
	seen, err := c.observe(ctx)
	if err != nil {
		log.Log.Error(err, "Cannot count the fleet")
		return
	}
	count(seen, time.Now()).Collect(out)
}

func (c *collector) observe(ctx context.Context) (*snapshot, error) {
	var environments fleetv1.EnvironmentList
	var spokes spokev1.ProviderConfigList
	var retained fleetv1.RetainedResourceList
	var xrds xpv1.CompositeResourceDefinitionList
	list := func(into client.ObjectList) error { return c.host.Client.List(ctx, into, client.UnsafeDisableDeepCopy) }
	if err := errors.Join(list(&environments), list(&spokes), list(&retained), list(&xrds)); err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.decoded
	c.decoded = make(map[*store.Item]*resource, len(before))
	cached := func(gvk schema.GroupVersionKind) []resourceList {
		items, ok := c.host.Store.Cached(gvk)
		if !ok {
			return nil
		}
		resources := make([]*resource, len(items))
		for i, item := range items {
			if resources[i] = before[item]; resources[i] == nil {
				resources[i] = decode(item)
			}
			c.decoded[item] = resources[i]
		}
		return []resourceList{{gvk.Kind, resources}}
	}

	s := &snapshot{environments: environments.Items, spokes: spokes.Items, retained: retained.Items, objects: cached(objectv1.ObjectKind)}
	for i := range xrds.Items {
		xrd := &xrds.Items[i]
		s.composites = append(s.composites, cached(xrd.ServedCompositeGVK())...)
		if kind := xrd.ServedClaimGVK(); !kind.Empty() {
			s.claims = append(s.claims, cached(kind)...)
		}
	}
	return s, nil
}
