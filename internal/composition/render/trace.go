package render

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// The parts of a render's output in which a secret value must be found. Connection details go to a Secret.
const (
	partResources  = "resources"
	partComposite  = "composite"
	partConditions = "conditions"
)

// maxSecretPasses is how many times a secret value may pass from one patch to the next through the composite.
const maxSecretPasses = 3

// A trace is a run of the steps, and what in its output depends on secret values. If the input has
// any, the steps run again with others in their place, and what changes is secret.
type trace struct {
	state *step.State
	err   error

	tracer redact.Tracer
	// scrambled and otherErr are the outcome for the other values. Both are nil if the steps did not run again.
	scrambled    *step.State
	scrambledErr error
	// readSecret is set if the render asked for a Secret, or its composite came from a render that did.
	readSecret bool

	// secret selects values in output(state), and secretFields the fields of the composite that hold them.
	secret, secretFields fields.Patterns
}

// trace renders. A secret value that the steps write to the composite is never stored there, so the
// next render could not read it back, as Compositions expect to. This one is repeated with it in place.
func (p *Program) trace(ctx context.Context, in Input) *trace {
	var budget safetemplate.TimeBudget
	t := p.traceOnce(ctx, in, nil, &budget)
	var previous []any
	for range maxSecretPasses {
		paths := slices.DeleteFunc(slices.Clone(t.secretFields), t.keyIsSecret)
		var written []any
		for _, path := range paths {
			written = append(written, fields.Get(t.state.Composite.Object, path...))
		}
		if len(written) == 0 || reflect.DeepEqual(written, previous) {
			break
		}
		next := in
		next.Composite, previous = &unstructured.Unstructured{Object: value.CopyObject(in.Composite.Object)}, written
		for i, path := range paths {
			fields.Put(next.Composite.Object, value.Copy(written[i]), path...)
		}
		t = p.traceOnce(ctx, next, paths, &budget)
	}
	return t
}

// traceOnce is told which fields of the composite are secret besides those of its mark. All runs but a
// render's first share one limit on the time in templates, and budget counts it.
func (p *Program) traceOnce(ctx context.Context, in Input, secretFields fields.Patterns, budget *safetemplate.TimeBudget) *trace {
	withheld := redact.Withheld(in.Composite.Object)
	start := func(in Input) *step.State {
		s := p.newState(in)
		s.SecretComposite = withheld || len(secretFields) > 0
		return s
	}
	rerun := func(s *step.State, in Input) error {
		s.TemplateBudget = *budget
		defer func() { *budget = s.TemplateBudget }()
		return p.run(ctx, s, in)
	}

	reads := newRecorder(&in)
	realInput := reads.attach(in)
	t := &trace{state: start(realInput)}
	if len(secretFields) == 0 {
		t.err = p.run(ctx, t.state, realInput)
	} else {
		t.err = rerun(t.state, realInput)
	}
	reads.source, t.readSecret = nil, withheld || reads.readSecret

	scrambledInput := reads.scrambled(&t.tracer).attach(in)
	composite, observed := p.scrambleObserved(t.state, &t.tracer, secretFields)
	if !t.tracer.Found() {
		return t
	}
	t.tracer.AddPublic(p.source())
	t.tracer.AddPublic(in.Context)
	if !reads.calledExternal && !errors.Is(t.err, context.DeadlineExceeded) {
		t.scrambled = start(scrambledInput)
		t.scrambled.ObservedComposite, t.scrambled.Observed = composite, observed
		if t.scrambledErr = rerun(t.scrambled, scrambledInput); t.scrambledErr != nil {
			t.scrambled = nil
		}
	}
	if t.err == nil {
		t.secret = t.tracer.Trace(tracedOutput(t.state), tracedOutput(t.scrambled), sync.OnceValue(func() any {
			if again := start(realInput); rerun(again, realInput) == nil {
				return tracedOutput(again)
			}
			return nil
		}))
		t.secretFields = truncateAtLists(t.state.Composite.Object, t.secretPathsUnder(partComposite))
	}
	return t
}

// scrambleObserved returns what a state observes, with other values in place of the secret ones.
func (p *Program) scrambleObserved(s *step.State, tracer *redact.Tracer, secretFields fields.Patterns) (step.Observed, map[string]step.Observed) {
	scramble := func(o step.Observed, further ...fields.Path) step.Observed {
		o.Object = tracer.Resource(o.Object, further...)
		// Resources mode can copy connection details only to the composite's own.
		if !p.legacy() {
			o.ConnectionDetails = tracer.ScrambleData(o.ConnectionDetails)
		}
		return o
	}
	observed := make(map[string]step.Observed, len(s.Observed))
	for name, o := range s.Observed {
		observed[name] = scramble(o)
	}
	return scramble(s.ObservedComposite, secretFields...), observed
}

// tracedOutput is nil for no state.
func tracedOutput(s *step.State) any {
	if s == nil {
		return nil
	}
	resources, conditions := map[string]any{}, map[string]any{}
	for name, d := range s.Desired {
		resources[name] = d.Object
	}
	for _, c := range customConditions(s) {
		conditions[c.Type] = map[string]any{"reason": c.Reason, "message": c.Message}
	}
	composite := maps.Clone(s.Composite.Object)
	if status, set := composite["status"].(map[string]any); set {
		composite["status"] = without(status, reservedStatusFields...)
	}
	return map[string]any{partResources: resources, partComposite: composite, partConditions: conditions}
}

// secretPathsUnder returns the secret paths in a part of the output.
func (t *trace) secretPathsUnder(part ...string) (paths fields.Patterns) {
	for _, path := range t.secret {
		if len(path) >= len(part) && slices.Equal(path[:len(part)], part) {
			paths = append(paths, path[len(part):])
		}
	}
	return paths
}

// truncateAtLists ends each path at its first list, which would mean something else without one of its items.
func truncateAtLists(object map[string]any, paths fields.Patterns) fields.Patterns {
	for i, path := range paths {
		for n := range path {
			if fields.List(object, path[:n]...) != nil {
				paths[i] = path[:n]
				break
			}
		}
	}
	return slices.CompactFunc(paths, slices.Equal)
}

// keyIsSecret reports whether the very key of one of the composite's fields was made from a secret.
func (t *trace) keyIsSecret(path fields.Path) bool {
	return t.scrambled != nil && fields.Get(t.scrambled.Composite.Object, path...) == nil && !t.tracer.IsPublic(path[len(path)-1])
}

// withheld reports whether the render read a secret value, or might have. One that was only handed
// some, and whose resources came out the same with others, did not.
func (t *trace) withheld() bool {
	return t.readSecret || t.tracer.Found() && (t.scrambled == nil || len(t.secretPathsUnder(partResources)) > 0)
}
