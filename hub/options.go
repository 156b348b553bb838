package hub

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/axle-hub/axle/hub/internal/controller/definition"
	"github.com/axle-hub/axle/hub/internal/controller/packages"
	"github.com/axle-hub/axle/hub/internal/controller/providerconfig"
	"github.com/axle-hub/axle/hub/internal/controller/sealedsecret"
	"github.com/axle-hub/axle/hub/internal/controller/source"
	"github.com/axle-hub/axle/hub/internal/gateway"
)

// Options configure the hub. They are set through flags, which also hold their defaults.
type Options struct {
	namespace      string
	metricsAddress string
	probeAddress   string
	pprofAddress   string
	leaderElect    bool
	spokeGrace     time.Duration

	definition definition.Options
	gateway    gateway.Options
	packages   packages.Options
	sealed     sealedsecret.Options
	source     source.Options
	spoke      providerconfig.Options
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.namespace, "namespace", "axle-system", "Namespace for the hub's keys and lease; made if missing")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "Address of /metrics, or 0 for none")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, or 0 for none")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "0", "Address of Go's profiler, or 0 for none")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "Take a lease before acting, so that several replicas can run")
	flags.DurationVar(&o.spokeGrace, "spoke-grace", 30*time.Second, "How long a spoke may go unseen before its health becomes Unknown")
	o.definition.AddFlags(flags)
	o.gateway.AddFlags(flags)
	o.packages.AddFlags(flags)
	o.sealed.AddFlags(flags)
	o.source.AddFlags(flags)
	o.spoke.AddFlags(flags)
}
