package composite

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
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

// A rendering is what a successful render asks for.
type rendering struct {
	composition *v1.CompositionSpec
	result      *render.Result
	plan        *render.Plan
	// resources has an entry for each of plan.Resources.
	resources []*desired
	// status is the stored status with the author's fields as rendered. planComposite sets it.
	status map[string]any
	// details are the connection details that the XRD allows.
	details map[string][]byte
	// incomplete is the error of a render whose resources are sound nonetheless.
	incomplete error
	// pass is the fence's checker, under which the render was made.
	pass *fence.Checker
}

// resourceError returns the most severe reason for which a resource could not be written.
func (r *rendering) resourceError() (worst error) {
	for _, d := range r.resources {
		worst = mostSevere(worst, d.err)
	}
	return worst
}

// A composer renders the composites of one XRD.
type composer struct {
	h         *host.Host
	xrd       *v1.CompositeResourceDefinition
	fence     *fence.Fence
	functions *remote.Client
	programs  programCache
	wake      func(composite lineage.ID)

	seconds prometheus.Observer
	errors  prometheus.Counter
}

// compose selects a revision and renders it. It records its choices on next, the composite as it will
// be saved, and adds to found the children that only the render revealed. It writes nothing but pins.
func (r *composer) compose(ctx context.Context, c composite, next *unstructured.Unstructured, found *children, read *reader, mem *memory) (*rendering, error) {
	pass, err := r.fence.CheckerFor(ctx, c.ref, c.object)
	if err != nil {
		return nil, err
	}
	if environment := pass.Environment(); environment != "" {
		annotate(next, fence.AnnotationEnvironment, environment)
	}
	pins, err := newPinner(ctx, r.h, read, c, next)
	if err != nil {
		return nil, err
	}
	composition, revision, err := selectRevision(ctx, read, r.xrd, next, pins)
	if err != nil {
		return nil, err
	}
	var restoring error
	if !mem.composed {
		restoring = awaitRestoredChildren(c, *found, time.Now(), func(id lineage.ID) bool {
			return read.indexed.deleted.Has(id) || r.h.Causes.WasGarbageCollected(c.object.GetUID(), id)
		})
	}
	if err := mostSevere(checkNesting(ctx, read, c, composition), restoring, inheritWithheld(ctx, read, r.xrd, next)); err != nil {
		return nil, err
	}
	program, err := r.programs.get(composition, revision)
	if err != nil {
		return nil, mostSevere(stalledf("%w", err), pins.save(ctx, nil))
	}

	in := &inputs{read: read, pass: pass, pins: pins, functions: r.functions}
	in.mirrors = mirrorReader{fleet: r.h.Fleet, needed: program.ReadsMirror(), previous: mem.mirrors}
	resolve := resolver{read: read, pass: pass, composite: c, root: rootName(next), found: found, isLeaving: func(holder, child lineage.ID) bool {
		return r.h.Gates.IsLeaving(holder, child, removal.Waiter{ID: c.ref.ID(), Wake: r.wake})
	}}
	// A render can name children that the composite had lost track of. It is then done again with them in view.
	for {
		known := len(found.existing())
		setFirstUID(c, next, *found, revision.Spec.WriteConnectionSecretsToNamespace)
		rendered, err := r.renderOnce(ctx, program, in, c, next, *found)
		if err != nil {
			return nil, err
		}
		if rendered.resources, err = resolve.all(ctx, rendered.plan.Resources); err != nil {
			return nil, err
		}
		if len(found.existing()) == known {
			rendered.composition, mem.mirrors = &revision.Spec.CompositionSpec, in.mirrors.current
			return rendered, nil
		}
	}
}

func (r *composer) renderOnce(ctx context.Context, program *render.Program, in *inputs, c composite, next *unstructured.Unstructured, found children) (*rendering, error) {
	input, err := in.forRender(ctx, c, next, found)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	result, renderErr := program.Render(ctx, input)
	r.seconds.Observe(time.Since(started).Seconds())
	if err := in.pins.save(ctx, result); err != nil {
		return nil, err
	}
	if renderErr = r.renderError(renderErr, in.retriable); result == nil {
		return nil, renderErr
	}
	plan, err := program.Finish(input, result)
	if err != nil {
		return nil, r.renderError(err, in.retriable)
	}
	in.read.secrets.LearnData(result.ConnectionDetails)
	details := allowedDetails(result.ConnectionDetails, r.xrd.Spec.ConnectionSecretKeys)
	return &rendering{result: result, plan: plan, details: details, incomplete: renderErr, pass: in.pass}, nil
}

// renderError counts a failed render. Unless a retry may help, it stalls the composite.
func (r *composer) renderError(err error, retriable bool) error {
	if severityOf(err) > waiting {
		r.errors.Inc()
	}
	if severityOf(err) == failed && !retriable {
		return stalledf("%w", err)
	}
	return err
}

// inheritWithheld copies the annotation that withholds values from the claim to its composite. A claim
// has it if a render that read a secret value composed that claim.
func inheritWithheld(ctx context.Context, read *reader, xrd *v1.CompositeResourceDefinition, next *unstructured.Unstructured) error {
	if field.Get(next.Object, "spec", "claimRef") == nil || xrd.Spec.ClaimNames == nil {
		return nil
	}
	ref, _ := claimRef(next)
	ref.Kind = xrd.Spec.ClaimNames.Kind
	item, err := read.resources.Get(ctx, ref)
	if item != nil && item.Annotations[keys.AnnotationWithheld] != "" {
		annotate(next, keys.AnnotationWithheld, item.Annotations[keys.AnnotationWithheld])
	}
	return ignoreNotServed(err)
}

// A programCache compiles each CompositionRevision once.
type programCache struct{ byRevision sync.Map }

type cachedProgram struct {
	uid        types.UID
	generation int64
	compile    func() (*render.Program, error)
}

func (p *programCache) get(composition string, revision *v1.CompositionRevision) (*render.Program, error) {
	cached, _ := p.byRevision.Load(revision.Name)
	known, _ := cached.(cachedProgram)
	if known.uid != revision.UID || known.generation != revision.Generation {
		known = cachedProgram{revision.UID, revision.Generation, sync.OnceValues(func() (*render.Program, error) {
			return render.Compile(composition, &revision.Spec.CompositionSpec)
		})}
		p.byRevision.Store(revision.Name, known)
	}
	return known.compile()
}
