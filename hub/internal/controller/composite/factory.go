// Package composite turns each composite into its composed resources, and sums up their state.
package composite

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/composition/function/remote"
	"github.com/axle-hub/axle/internal/composition/render"
)

var (
	renderSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "axle_render_duration_seconds", Help: "Time taken to render a composite, by kind.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
	}, []string{"kind"})
	renderErrors = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "axle_render_errors_total", Help: "Renders that failed, by kind.",
	}, []string{"kind"})
)

func init() { metrics.Registry.MustRegister(renderSeconds, renderErrors) }

// Options configure the composite controllers.
type Options struct {
	// FunctionTimeout bounds one call to a function that is not built in. Zero means the default.
	FunctionTimeout time.Duration
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.FunctionTimeout, "function-timeout", remote.DefaultTimeout, "How long a composition function may take to answer one call.")
}

// A Factory starts a controller for each kind of composite, and holds what they share.
type Factory struct {
	h         *host.Host
	functions *remote.Client
	kinds     kinds
}

// NewFactory must be called before the manager starts.
func NewFactory(h *host.Host, o Options) (*Factory, error) {
	scheme := h.Manager.GetScheme()
	if err := errors.Join(v1.AddToScheme(scheme), v1beta1.AddToScheme(scheme), pkgv1.AddToScheme(scheme), fence.AddToScheme(h)); err != nil {
		return nil, err
	}
	f := &Factory{h: h}
	f.functions = remote.NewClient(f.endpoint, cmp.Or(o.FunctionTimeout, remote.DefaultTimeout))
	return f, nil
}

// Close hangs up on the functions.
func (f *Factory) Close() { f.functions.Close() }

// programs compiles each revision once.
type programs struct{ byRevision sync.Map }

type program struct {
	uid        types.UID
	generation int64
	compile    func() (*render.Program, error)
}

func (p *programs) of(composition string, revision *v1.CompositionRevision) (*render.Program, error) {
	cached, _ := p.byRevision.Load(revision.Name)
	known, _ := cached.(program)
	if known.uid != revision.UID || known.generation != revision.Generation {
		known = program{revision.UID, revision.Generation, sync.OnceValues(func() (*render.Program, error) {
			return render.Compile(composition, &revision.Spec.CompositionSpec)
		})}
		p.byRevision.Store(revision.Name, known)
	}
	return known.compile()
}

// A delay is an error that a watch or a timer will end. It is a passing state, not a failure.
type delay struct {
	message string
	// until is how long to wait if no watch will tell.
	until time.Duration
	// quiet is set if the status is to stay as it is meanwhile.
	quiet bool
}

func (d *delay) Error() string { return d.message }

func waitf(format string, args ...any) error { return &delay{message: fmt.Sprintf(format, args...)} }

// A stall is an error that only a change can mend, so trying again is of no use.
type stall struct{ error }

func (s stall) Unwrap() error { return s.error }

func stallf(format string, args ...any) error { return stall{fmt.Errorf(format, args...)} }
