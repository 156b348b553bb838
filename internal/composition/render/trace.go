package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// The parts of a render's output in which a secret value must be found. Connection details go to a Secret.
const (
	partResources  = "resources"
	partComposite  = "composite"
	partConditions = "conditions"
)

// maxHandOvers is how many times a secret value may pass from one patch to the next through the composite.
const maxHandOvers = 3

// A trace is a run of the steps, and what in its output depends on secret values. If the input has
// any, the steps run again with others in their place, and what changes is secret.
type trace struct {
	state *step.State
	err   error

	tracer redact.Tracer
	// other and otherErr are the outcome for the other values. Both are nil if the steps did not run again.
	other    *step.State
	otherErr error
	// told is set if the render asked for a Secret, or its composite came from a render that did.
	told bool

	// secret selects values in output(state), and secretFields the fields of the composite that hold them.
	secret, secretFields fields.Patterns
}

// trace renders. A secret value that the steps write to the composite is never stored there, so the
// next render could not read it back, as Compositions expect to. This one is repeated with it in place.
func (p *Program) trace(ctx context.Context, in Input) *trace {
	var spent time.Duration
	t := p.traceOnce(ctx, in, nil, &spent)
	var given []any
	for range maxHandOvers {
		paths := slices.DeleteFunc(slices.Clone(t.secretFields), t.endsInSecret)
		var written []any
		for _, path := range paths {
			written = append(written, fields.Get(t.state.Composite.Object, path...))
		}
		if len(written) == 0 || reflect.DeepEqual(written, given) {
			break
		}
		next := in
		next.Composite, given = &unstructured.Unstructured{Object: value.CopyObject(in.Composite.Object)}, written
		for i, path := range paths {
			fields.Put(next.Composite.Object, value.Copy(written[i]), path...)
		}
		t = p.traceOnce(ctx, next, paths, &spent)
	}
	return t
}

// traceOnce is told which fields of the composite are secret besides those of its mark. All runs but a
// render's first share one limit on the time in templates, and spent counts it.
func (p *Program) traceOnce(ctx context.Context, in Input, secretFields fields.Patterns, spent *time.Duration) *trace {
	withheld := redact.Withheld(in.Composite.Object)
	start := func(in Input) *step.State {
		s := p.start(in)
		s.SecretComposite = withheld || len(secretFields) > 0
		return s
	}
	rerun := func(s *step.State, in Input) error {
		s.TemplateTime = *spent
		defer func() { *spent = s.TemplateTime }()
		return p.run(ctx, s, in)
	}

	heard := record(&in)
	truly := heard.serve(in)
	t := &trace{state: start(truly)}
	if len(secretFields) == 0 {
		t.err = p.run(ctx, t.state, truly)
	} else {
		t.err = rerun(t.state, truly)
	}
	heard.source, t.told = nil, withheld || heard.askedForSecret

	falsely := heard.disguised(&t.tracer).serve(in)
	composite, observed := p.disguise(t.state, &t.tracer, secretFields)
	if !t.tracer.Found() {
		return t
	}
	t.tracer.Public(p.source())
	t.tracer.Public(in.Context)
	if !heard.calledOutside && !errors.Is(t.err, context.DeadlineExceeded) {
		t.other = start(falsely)
		t.other.ObservedComposite, t.other.Observed = composite, observed
		if t.otherErr = rerun(t.other, falsely); t.otherErr != nil {
			t.other = nil
		}
	}
	if t.err == nil {
		t.secret = t.tracer.Trace(output(t.state), output(t.other), sync.OnceValue(func() any {
			if again := start(truly); rerun(again, truly) == nil {
				return output(again)
			}
			return nil
		}))
		t.secretFields = wholeLists(t.state.Composite.Object, t.below(partComposite))
	}
	return t
}

// disguise returns what a state observes, with other values in place of the secret ones.
func (p *Program) disguise(s *step.State, tracer *redact.Tracer, secretFields fields.Patterns) (step.Observed, map[string]step.Observed) {
	disguise := func(o step.Observed, further ...fields.Path) step.Observed {
		o.Object = tracer.Resource(o.Object, further...)
		// Resources mode can copy connection details only to the composite's own.
		if !p.legacy() {
			o.ConnectionDetails = tracer.Data(o.ConnectionDetails)
		}
		return o
	}
	observed := make(map[string]step.Observed, len(s.Observed))
	for name, o := range s.Observed {
		observed[name] = disguise(o)
	}
	return disguise(s.ObservedComposite, secretFields...), observed
}

// output is nil for no state.
func output(s *step.State) any {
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
		composite["status"] = without(status, hubStatus...)
	}
	return map[string]any{partResources: resources, partComposite: composite, partConditions: conditions}
}

// below returns the secret paths in a part of the output.
func (t *trace) below(part ...string) (paths fields.Patterns) {
	for _, path := range t.secret {
		if len(path) >= len(part) && slices.Equal(path[:len(part)], part) {
			paths = append(paths, path[len(part):])
		}
	}
	return paths
}

// wholeLists ends each path at its first list, which would mean something else without one of its items.
func wholeLists(object map[string]any, paths fields.Patterns) fields.Patterns {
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

// endsInSecret reports whether the very key of one of the composite's fields was made from a secret.
func (t *trace) endsInSecret(path fields.Path) bool {
	return t.other != nil && fields.Get(t.other.Composite.Object, path...) == nil && !t.tracer.IsPublic(path[len(path)-1])
}

// withheld reports whether the render read a secret value, or might have. One that was only handed
// some, and whose resources came out the same with others, did not.
func (t *trace) withheld() bool {
	return t.told || t.tracer.Found() && (t.other == nil || len(t.below(partResources)) > 0)
}

// shown returns a message whole if the other values gave it too, and otherwise its summary.
func (t *trace) shown(message error, others ...error) error {
	if !t.tracer.Found() || slices.ContainsFunc(others, func(other error) bool { return other != nil && other.Error() == message.Error() }) {
		return message
	}
	return redact.Error(message)
}

func (t *trace) failure() error { return t.shown(t.err, t.otherErr) }

func (t *trace) warnings() (texts []string) {
	var others []error
	if t.other != nil {
		others = t.other.Warnings
	}
	for _, warning := range t.state.Warnings {
		texts = append(texts, t.shown(warning, others...).Error())
	}
	for _, path := range t.secretFields {
		if last := len(path) - 1; t.endsInSecret(path) {
			path = append(path[:last:last], redact.Placeholder)
		}
		texts = append(texts, fmt.Sprintf("%s of the composite was left out, as it may hold a secret value; publish such a value as a connection detail", path))
	}
	return texts
}

func (t *trace) conditions() (conditions []Condition) {
	for _, c := range customConditions(t.state) {
		secret := t.below(partConditions, c.Type)
		if secret.Cover(nil) {
			continue // Its very type is.
		}
		if secret.Cover(fields.Path{"reason"}) {
			c.Reason = "Redacted"
		}
		if c.Message = clip(c.Message); secret.Cover(fields.Path{"message"}) {
			c.Message = redact.Placeholder
		}
		conditions = append(conditions, c)
	}
	return conditions
}
