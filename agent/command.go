package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
	"github.com/axle-hub/axle/internal/trust/logs"
)

type flags struct {
	Config
	kubeconfig, kubeContext      string
	metricsAddress, probeAddress string
	logs                         logs.Options
}

// Command returns the command line of axle-agent. The agent runs until the command's context ends.
func Command() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "axle-agent --hub HOST:PORT [--token-file FILE]",
		Short: "Connect this cluster to an Axle hub",
		Long: `Connect this cluster to an Axle hub, report drift and health, and in pull mode apply.

The first start needs a token. After it the agent has a certificate, which it keeps in a Secret.`,
		Example: `  axle spoke token edge-1 --context hub > token
  axle-agent --context edge-1 --hub hub.example.com:7443 --token-file token`,
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	set := cmd.Flags()
	set.StringVar(&f.Hub, "hub", "", "Host and port of the hub's gateway")
	set.StringVar(&f.TokenFile, "token-file", "", "File with a join token, read whenever the agent has no certificate that works")
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "Kubeconfig of the spoke (default: KUBECONFIG, ~/.kube/config, or the pod's own account)")
	set.StringVar(&f.kubeContext, "context", "", "Context in the kubeconfig")
	set.StringVarP(&f.Namespace, "namespace", "n", "axle-system", "Namespace for the agent's Secrets, made if missing")
	set.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080", `Address of /metrics, or "0" for none`)
	set.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081", `Address of /healthz and /readyz, or "0" for none`)
	f.logs.AddFlags(set)
	return cmd
}

func (f *flags) run(ctx context.Context) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	a := New(config)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, "probes", f.probeAddress, a.probes()) })
	group.Go(func() error { return serve(ctx, "metrics", f.metricsAddress, a.metricsPage()) })
	group.Go(func() error { return a.Run(ctx) })
	return group.Wait()
}

func (f *flags) config() (c Config, err error) {
	c = f.Config
	if host, port, err := net.SplitHostPort(c.Hub); err != nil || host == "" || port == "" || strings.Contains(c.Hub, "/") {
		return c, fmt.Errorf("--hub is %q: give the gateway as HOST:PORT", c.Hub)
	}
	if problems := validation.IsDNS1123Label(c.Namespace); len(problems) > 0 {
		return c, fmt.Errorf("--namespace is %q: %s", c.Namespace, strings.Join(problems, "; "))
	}
	if c.Log, err = f.logs.New(); err != nil {
		return c, err
	}

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.kubeContext}
	spoke, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return c, fmt.Errorf("find the spoke: %w", err)
	}
	spoke.UserAgent = "axle-agent"
	spoke.WarningHandler = rest.NoWarnings{} // a warning may repeat a secret value
	if c.Tracker, err = clusterinfo.Track(spoke, ""); err != nil {
		return c, fmt.Errorf("reach the spoke: %w", err)
	}
	spoke = c.Tracker.Config()

	c.NewEngine = func(o converge.Options) (*converge.Engine, error) { return converge.New(spoke, o) }
	c.Describe = c.Tracker.Follow
	c.Client, err = dynamic.NewForConfig(spoke)
	return c, err
}

const readHeaderTimeout = 10 * time.Second

// probes says that the agent is alive at all times, and ready while its stream is open.
func (a *Agent) probes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !a.connected.Load() {
			http.Error(w, "not connected to the hub", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok")
	})
	return mux
}

func (a *Agent) metricsPage() http.Handler {
	registry := a.metrics.registry
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	// A compressor would take more memory than the page has bytes.
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	return mux
}

// serve answers on an address until ctx ends. The address "0" turns it off.
func serve(ctx context.Context, what, address string, handler http.Handler) error {
	if address == "0" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serve %s: %w", what, err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: readHeaderTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s: %w", what, err)
	}
	return nil
}
