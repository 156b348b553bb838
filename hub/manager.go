package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	xpv1beta1 "github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/identity"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/cluster"
)

const (
	// requestTimeout bounds each request that lists what a namespace or a CRD of the hub holds.
	requestTimeout = 30 * time.Second
	// noResync turns periodic resyncs off: controllers act on changes alone.
	noResync time.Duration = 0
)

// newHost makes the manager, and all else that the controllers share.
func newHost(ctx context.Context, cfg *rest.Config, o *Options) (*host.Host, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		xpv1.AddToScheme, xpv1beta1.AddToScheme, fleetv1.AddToScheme, spokev1.AddToScheme, pkgv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mgr, err := manager.New(cfg, manager.Options{
		Scheme:                        scheme,
		Cache:                         cache.Options{DefaultTransform: trimForCache, SyncPeriod: new(noResync)},
		Client:                        client.Options{FieldOwner: "axle"},
		Metrics:                       metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress:        o.probeAddress,
		PprofBindAddress:              o.pprofAddress,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              keys.LeaseName,
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &o.lease.duration,
		RenewDeadline:                 &o.lease.renewDeadline,
		RetryPeriod:                   &o.lease.retryPeriod,
	})
	if err != nil {
		return nil, fmt.Errorf("make the manager: %w", err)
	}
	resources, err := store.New(cfg, mgr.GetHTTPClient(), mgr.GetRESTMapper())
	if err != nil {
		return nil, err
	}
	secrets, err := mgr.GetCache().GetInformer(ctx, &corev1.Secret{})
	if err != nil {
		return nil, fmt.Errorf("watch Secrets: %w", err)
	}
	if err := resources.ShareSecrets(ctx, secrets); err != nil {
		return nil, err
	}
	own, err := cluster.Connect(cfg, requestTimeout)
	if err != nil {
		return nil, err
	}
	return &host.Host{
		Causes: removal.NewCauses(resources, mgr.GetClient(), mgr.GetAPIReader()), Gates: &removal.Gates{},
		Retained: removal.Records{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
		Targets:  target.NewIndex(resources, func(ctx context.Context) (bool, error) { return fence.Active(ctx, mgr.GetClient()) }),
		Cluster:  own, IDs: identity.New(mgr.GetCache(), o.namespace),
		Manager: mgr, Client: mgr.GetClient(), Reader: mgr.GetAPIReader(), Store: resources,
		Fleet: delivery.New(o.spokeGrace), Events: mgr.GetEventRecorder("axle"), Namespace: o.namespace,
	}, nil
}

// trimForCache drops what no controller reads, and what would otherwise fill the cache.
func trimForCache(obj any) (any, error) {
	if o, ok := obj.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	if s, ok := obj.(*corev1.Secret); ok {
		store.TrimSecret(s)
	}
	return obj, nil
}

// watchCRDs tells the store of each change to a CRD, so that watches of a new kind start at once.
func watchCRDs(ctx context.Context, h *host.Host) error {
	return changes.Follow(ctx, h.Manager.GetCache(), changes.Metadata(fence.CRDKind), func(before, after *metav1.PartialObjectMetadata) {
		if after == nil {
			h.Store.CRDDeleted(schema.ParseGroupResource(before.Name))
		} else {
			h.Store.CRDChanged(schema.ParseGroupResource(after.Name))
		}
	})
}

// cacheReady is started by the manager once its caches are full, on a standby replica too.
type cacheReady struct{ atomic.Bool }

func (c *cacheReady) NeedLeaderElection() bool { return false }

func (c *cacheReady) Start(context.Context) error {
	c.Store(true)
	return nil
}

func addProbes(mgr manager.Manager) error {
	ready := &cacheReady{}
	return errors.Join(mgr.Add(ready), mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", func(*http.Request) error {
			if !ready.Load() {
				return errors.New("the caches are filling")
			}
			return nil
		}))
}
