package composite

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A part is a rendered resource, and what became of it.
type part struct {
	render.Resource
	// blocked says why it cannot be written now.
	blocked error
	// created is set if this turn made it.
	created bool
	// adopts is set for a resource that no composite made, and inherits for one that is retained or
	// that another composite has let go.
	adopts, inherits bool
}

// compose renders the composite and vets the result. It writes nothing.
func (t *turn) compose(ctx context.Context) (err error) {
	if t.pass, err = t.fence.Pass(ctx, t.ref, t.stored); err != nil {
		return err
	}
	if environment := t.pass.Environment(); environment != "" {
		annotate(t.next, fence.AnnotationEnvironment, environment)
	}
	if t.pins, err = t.startPinning(ctx); err != nil {
		return err
	}
	composition, revision, err := t.selectRevision(ctx)
	if err != nil {
		return err
	}
	if err := first(t.checkNesting(ctx, composition), t.awaitRestore(), t.inheritMark(ctx)); err != nil {
		return err
	}
	program, err := t.programs.of(composition, revision)
	if err != nil {
		return first(stall{err}, t.pins.save(ctx, nil))
	}
	t.readsMirror = program.ReadsMirror()
	// A render can name children that the composite had lost track of. It is then done again with them in view.
	for known := -1; known != t.existing(); {
		known = t.existing()
		if err := t.renderOnce(ctx, program, revision); err != nil {
			t.plan = nil
			return err
		}
	}
	t.composition, t.memory.mirrors = &revision.Spec.CompositionSpec, t.mirrors
	t.takePlan(revision.Spec.EffectiveMode())
	if err := t.spareFinishedJobs(ctx); err != nil {
		return err
	}
	return t.holdEmptyRender(ctx)
}

func (t *turn) existing() (n int) {
	for _, c := range t.found {
		if c.live != nil {
			n++
		}
	}
	return n
}

func (t *turn) renderOnce(ctx context.Context, program *render.Program, revision *v1.CompositionRevision) error {
	t.settleIdentity(revision.Spec.WriteConnectionSecretsToNamespace)
	in, err := t.input(ctx)
	if err != nil {
		return err
	}
	started := time.Now()
	t.result, err = program.Render(ctx, in)
	t.renderSeconds.Observe(time.Since(started).Seconds())
	if err := t.pins.save(ctx, t.result); err != nil {
		return err
	}
	if t.incomplete = t.renderError(err); t.result == nil {
		return t.incomplete
	}
	if t.plan, err = program.Finish(in, t.result); err != nil {
		return t.renderError(err)
	}
	t.secrets.LearnData(t.result.ConnectionDetails)
	return t.vet(ctx)
}

func (t *turn) renderError(err error) error {
	if classify(err) > waiting {
		t.renderErrors.Inc()
	}
	if classify(err) == failed && !t.mayRecover {
		return stall{err}
	}
	return err
}

func (t *turn) input(ctx context.Context) (in render.Input, err error) {
	in = render.Input{
		Composite: xr.Whole(t.next), Lookup: sources{t}, Secrets: sources{t}, Functions: sources{t},
		IsComposite: t.defined.takesFleet, IgnoreFleet: !t.defined.takesFleet(t.kind.GroupKind()),
	}
	if in.ConnectionDetails, err = t.ownDetails(ctx); err != nil {
		return in, err
	}
	for _, c := range t.found {
		var observed render.Observed
		if c.live != nil {
			if observed.Resource, err = t.observable(c.live); err != nil {
				return in, err
			}
			if observed.ConnectionDetails, err = t.detailsOf(ctx, c.live); err != nil {
				return in, err
			}
		}
		in.Observed = append(in.Observed, observed)
	}
	return in, nil
}

// takePlan puts the plan's references, and its patches to the composite, into what will be saved.
func (t *turn) takePlan(mode v1.CompositionMode) {
	t.plan.Prune = slices.DeleteFunc(t.plan.Prune, func(u *unstructured.Unstructured) bool {
		return slices.ContainsFunc(t.parts, func(p part) bool { return p.Existing != nil && refTo(p.Existing).ID() == refTo(u).ID() })
	})
	setResourceRefs(t.next, t.references())
	t.recordNames()
	t.status = t.schema.status(t.stored, t.plan.Status, mode == v1.CompositionModePipeline)
	for _, path := range t.plan.SecretFields {
		// Resources mode only adds to the status, which may have the value from before it was a secret.
		field.Put(map[string]any{"status": t.status}, nil, path...)
	}

	if len(t.plan.Spec)+len(t.plan.Labels)+len(t.plan.Annotations) == 0 {
		return
	}
	before := t.next.DeepCopy()
	merge(nested(t.next.Object, "spec"), t.plan.Spec)
	t.schema.Conform(t.next.Object, "spec")
	for key, value := range t.plan.Labels {
		nested(t.next.Object, "metadata", "labels")[key] = value
	}
	for key, value := range t.plan.Annotations {
		if key != keys.AnnotationResourceName {
			annotate(t.next, key, value)
		}
	}
	t.rewrote = !sameJSON(before.Object, t.next.Object)
}

// references lists the children that exist, in their old order, and then those about to be created.
func (t *turn) references() []lineage.Ref {
	var wanted, refs []lineage.Ref
	for _, p := range t.parts {
		if p.blocked == nil || (classify(p.blocked) != stalled && t.child(refTo(p.Object).ID()) != nil) {
			wanted = append(wanted, refTo(p.Object))
		}
	}
	// A child that Crossplane made from an anonymous template is known by its position until it is applied.
	positional := slices.ContainsFunc(t.found, func(c child) bool { return c.live != nil && annotation(c.live, keys.AnnotationResourceName) == "" })
	for _, c := range t.found {
		if i := slices.IndexFunc(wanted, is(c.ref.ID())); i >= 0 {
			refs = append(refs, wanted[i])
			wanted = slices.Delete(wanted, i, i+1)
		} else if c.live != nil || positional {
			refs = append(refs, c.ref)
		}
	}
	return append(refs, wanted...)
}
