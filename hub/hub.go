// Package hub runs Axle's control plane: every controller and the agents' gateway, in one process.
//
// Run is the place to start reading: it lists every controller. manager.go makes what they share.
package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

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
	"github.com/axle-hub/axle/hub/internal/gateway"
	"github.com/axle-hub/axle/hub/internal/metrics"
)

// Options configure the hub. They are set through flags, which also hold their defaults.
type Options struct {
	namespace      string
	metricsAddress string
	probeAddress   string
	pprofAddress   string
	leaderElect    bool
	lease          leaseOptions
	spokeGrace     time.Duration

	definition definition.Options
	gateway    gateway.Options
	packages   packages.Options
	sealed     sealedsecret.Options
	source     source.Options
	spoke      providerconfig.Options
}

// leaseOptions have the meaning of Kubernetes' own flags for leader election.
type leaseOptions struct{ duration, renewDeadline, retryPeriod time.Duration }

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.namespace, "namespace", "axle-system", "Namespace for the hub's keys and lease; made if missing")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "Address of /metrics, or 0 for none")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, or 0 for none")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "0", "Address of Go's profiler, or 0 for none")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "Take a lease before acting, so that several replicas can run")
	// A managed control plane may give no answer for half a minute or more while it is upgraded.
	flags.DurationVar(&o.lease.duration, "leader-elect-lease-duration", 60*time.Second, "How long a standby waits for a leader that has gone silent")
	flags.DurationVar(&o.lease.renewDeadline, "leader-elect-renew-deadline", 50*time.Second, "How long the leader tries to renew its lease before it exits")
	flags.DurationVar(&o.lease.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Time between attempts to take or renew the lease")
	flags.DurationVar(&o.spokeGrace, "spoke-grace", 30*time.Second, "How long a spoke may go unseen before its health becomes Unknown")
	o.definition.AddFlags(flags)
	o.gateway.AddFlags(flags)
	o.packages.AddFlags(flags)
	o.sealed.AddFlags(flags)
	o.source.AddFlags(flags)
	o.spoke.AddFlags(flags)
}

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
	// The multicluster manager wraps the hub's own. It runs the provider, which yields a cluster for each spoke
	// in push mode, and hands each cluster to the runnables that are added to it.
	provider := providerconfig.NewProvider(h, o.spoke)
	mgr, err := mcmanager.WithMultiCluster(h.Manager, provider)
	if err != nil {
		return fmt.Errorf("make the multicluster manager: %w", err)
	}
	policies := admission.NewController(h)
	err = errors.Join(
		mgr.Add(h.Fleet),
		provider.Setup(ctx, h, mgr),
		h.Manager.Add(bootstrap.NewCRDController(h.Manager)),
		h.Manager.Add(policies),
		h.Manager.Add(h.Targets),
		h.Manager.Add(h.IDs),
		addProbes(h.Manager),
		watchCRDs(ctx, h),
		sealedsecret.Setup(ctx, h, o.sealed),
		gateway.Setup(ctx, h, o.gateway),
		object.Setup(ctx, h),
		retainedresource.Setup(ctx, h),
		composition.Setup(h),
		usage.Setup(h, policies),
		definition.Setup(ctx, h, o.definition),
		environment.Setup(ctx, h),
		rollout.Setup(ctx, h),
		source.Setup(ctx, h, o.source),
		packages.Setup(ctx, h, o.packages),
		metrics.Setup(h),
	)
	if err != nil {
		return fmt.Errorf("set up the controllers: %w", err)
	}
	log.FromContext(ctx).Info("Starting the hub", "namespace", o.namespace)
	return mgr.Start(ctx)
}
