// Package hub runs Axle's control plane: every controller and the agents' gateway, in one process.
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
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	xpv1beta1 "github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/bootstrap"
	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/hub/internal/controller/composition"
	"github.com/axle-hub/axle/hub/internal/controller/definition"
	"github.com/axle-hub/axle/hub/internal/controller/environment"
	"github.com/axle-hub/axle/hub/internal/controller/object"
	"github.com/axle-hub/axle/hub/internal/controller/packages"
	"github.com/axle-hub/axle/hub/internal/controller/providerconfig"
	"github.com/axle-hub/axle/hub/internal/controller/retainedresource"
	"github.com/axle-hub/axle/hub/internal/controller/rollout"
	"github.com/axle-hub/axle/hub/internal/controller/sealedsecret"
	"github.com/axle-hub/axle/hub/internal/controller/source"
	"github.com/axle-hub/axle/hub/internal/controller/usage"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/gateway"
	"github.com/axle-hub/axle/hub/internal/metrics"
	"github.com/axle-hub/axle/hub/internal/ownership/identity"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/cluster"
)

// requestTimeout bounds each request that looks into a namespace or a CRD of the hub.
const requestTimeout = 30 * time.Second

// Run runs the hub on a cluster until ctx ends or the hub loses the lead.
func Run(ctx context.Context, cfg *rest.Config, o *Options) error {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS = -1 // The API server's priority and fairness sets the pace.
	cfg.UserAgent = "axle-hub"
	// The API server warns of Crossplane's finalizer names on every write that adds one.
	cfg.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{Deduplicate: true})

	if err := metrics.CountRequests(cfg); err != nil {
		return err
	}
	if err := bootstrap.Prepare(ctx, cfg, bootstrap.Options{Namespace: o.namespace, SealedSecrets: o.sealed.Unseal}); err != nil {
		return err
	}
	h, err := newHost(ctx, cfg, o)
	if err != nil {
		return err
	}
	policies := admission.NewKeeper(h)
	err = errors.Join(
		h.Manager.Add(bootstrap.Keep(h.Manager)),
		h.Manager.Add(policies),
		h.Manager.Add(h.Fleet),
		h.Manager.Add(h.Targets),
		h.Manager.Add(h.IDs),
		addProbes(h.Manager),
		announceKinds(ctx, h),
		sealedsecret.Setup(ctx, h, o.sealed),
		gateway.Setup(ctx, h, o.gateway),
		providerconfig.Setup(ctx, h, o.spoke),
		object.Setup(ctx, h),
		retainedresource.Setup(ctx, h),
		composition.Setup(h),
		usage.Setup(h, policies),
		definition.Setup(ctx, h, o.definition),
		environment.Setup(ctx, h),
		rollout.Setup(ctx, h),
		source.Setup(ctx, h, o.source),
		packages.Setup(ctx, h, o.packages),
		metrics.Setup(ctx, h),
	)
	if err != nil {
		return fmt.Errorf("set up the controllers: %w", err)
	}
	log.FromContext(ctx).Info("Starting the hub", "namespace", o.namespace)
	return h.Manager.Start(ctx)
}

func newHost(ctx context.Context, cfg *rest.Config, o *Options) (*host.Host, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		xpv1.AddToScheme, xpv1beta1.AddToScheme, fleetv1.AddToScheme, spokev1.AddToScheme, pkgv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mgr, err := manager.New(cfg, manager.Options{
		Scheme:                        scheme,
		Cache:                         cache.Options{DefaultTransform: slim, SyncPeriod: new(noResync)},
		Client:                        client.Options{FieldOwner: "axle"},
		Metrics:                       metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress:        o.probeAddress,
		PprofBindAddress:              o.pprofAddress,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              "axle-hub",
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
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

// slim drops what no controller reads, and what would otherwise fill the cache.
func slim(obj any) (any, error) {
	if o, ok := obj.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	if s, ok := obj.(*corev1.Secret); ok {
		store.TrimSecret(s)
	}
	return obj, nil
}

// announceKinds tells the store of each change to a CRD, so that watches of a new kind start at once.
func announceKinds(ctx context.Context, h *host.Host) error {
	return changes.Follow(ctx, h.Manager.GetCache(), changes.Metadata(fence.CRDKind), func(before, after *metav1.PartialObjectMetadata) {
		if after == nil {
			h.Store.Undefined(schema.ParseGroupResource(before.Name))
		} else {
			h.Store.Defined(schema.ParseGroupResource(after.Name))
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
