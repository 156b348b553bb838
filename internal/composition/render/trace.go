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

// The parts of a render's output that are searched for secret values. Connection details are not, since they go to
// a Secret.
const (
	partResources  = "resources"
	partComposite  = "composite"
	partConditions = "conditions"
)

// maxSecretPasses is how many times in a row a secret value may be written to the composite and read back from it.
const maxSecretPasses = 3

// A trace is a run of the steps, and the paths in its output that depend on secret values. To find those, the steps
// run again with the secret values scrambled: what differs is secret.
type trace struct {
	state *step.State
	err   error

	tracer redact.Tracer
	// scrambled and scrambledErr are the outcome of the second run. Both are nil if there was none.
	scrambled    *step.State
	scrambledErr error
	// readSecret is set if a step asked for a Secret, or if the composite was composed by a render that did.
	readSecret bool

	// secret selects the secret values in tracedOutput(state), and secretFields the fields of the composite that
	// hold them.
	secret, secretFields fields.Patterns
}

// trace renders, and finds what depends on secrets.
//
// Compositions expect that a value which one render writes to the composite can be read back by the next. A secret
// value is never stored on the composite, so trace repeats the render with the value in place.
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

// traceOnce runs the steps, and runs them again with scrambled secrets if the input has any. secretFields are the
// composite's secret fields besides those in its withheld annotation.
//
// The first run of a render has the whole time limit for templates. All later runs share budget.
func (p *Program) traceOnce(ctx context.Context, in Input, secretFields fields.Patterns, budget *safetemplate.TimeBudget) *trace {
	withheld := redact.Withheld(in.Composite.Object)
	start := func(reads *recorder) *step.State {
		s := p.newState(in, reads)
		s.SecretComposite = withheld || len(secretFields) > 0
		return s
	}
	rerun := func(s *step.State) error {
		s.TemplateBudget = *budget
		defer func() { *budget = s.TemplateBudget }()
		return p.run(ctx, s)
	}

	reads := newRecorder(&in)
	t := &trace{state: start(reads)}
	if len(secretFields) == 0 {
		t.err = p.run(ctx, t.state)
	} else {
		t.err = rerun(t.state)
	}
	reads.source, t.readSecret = nil, withheld || reads.readSecret

	scrambledReads := reads.scrambled(&t.tracer)
	composite, observed := p.scrambleObserved(t.state, &t.tracer, secretFields)
	if !t.tracer.Found() {
		return t
	}
	t.tracer.AddPublic(p.source())
	t.tracer.AddPublic(in.Context)
	if !reads.calledExternal && !errors.Is(t.err, context.DeadlineExceeded) {
		t.scrambled = start(scrambledReads)
		t.scrambled.ObservedComposite, t.scrambled.Observed = composite, observed
		if t.scrambledErr = rerun(t.scrambled); t.scrambledErr != nil {
			t.scrambled = nil
		}
	}
	if t.err == nil {
		t.secret = t.tracer.Trace(tracedOutput(t.state), tracedOutput(t.scrambled), sync.OnceValue(func() any {
			if again := start(reads); rerun(again) == nil {
				return tracedOutput(again)
			}
			return nil
		}))
		t.secretFields = truncateAtLists(t.state.Composite.Object, t.secretPathsUnder(partComposite))
	}
	return t
}

// scrambleObserved returns the observed composite and resources of a state, with their secret values scrambled.
func (p *Program) scrambleObserved(s *step.State, tracer *redact.Tracer, secretFields fields.Patterns) (step.Observed, map[string]step.Observed) {
	scramble := func(o step.Observed, further ...fields.Path) step.Observed {
		o.Object = tracer.ScrambleResource(o.Object, further...)
		// Resources mode can copy connection details only to the composite's connection secret, so they need no
		// tracing.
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

// tracedOutput returns the parts of a state that are searched for secret values, or nil for a nil state.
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

// truncateAtLists ends each path at its first list. A list with a secret item is left out as a whole, since it
// would mean something else without that item.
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

// keyIsSecret reports whether the last key of a path in the composite was itself made from a secret.
func (t *trace) keyIsSecret(path fields.Path) bool {
	return t.scrambled != nil && fields.Get(t.scrambled.Composite.Object, path...) == nil && !t.tracer.IsPublic(path[len(path)-1])
}

// withheld reports whether the render read a secret value, or might have. It is false for a render that merely had
// secrets in its input, if its resources came out the same with those scrambled.
func (t *trace) withheld() bool {
	return t.readSecret || t.tracer.Found() && (t.scrambled == nil || len(t.secretPathsUnder(partResources)) > 0)
}
