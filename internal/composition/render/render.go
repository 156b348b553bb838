// Package render turns a composite and a Composition into composed resources. It holds no client:
// whatever it needs from a cluster comes in through Input.
//
// There are three calls, and a file for each:
//
//   - Compile (compile.go) validates a Composition once, and returns a Program.
//   - Program.Render (render.go) runs the steps for one composite, and returns a Result.
//   - Program.Finish (finish.go) adds names, labels and owners, and returns a Plan of what to apply and prune.
//
// If the input holds secret values, Render runs the steps a second time with those values scrambled.
// Whatever differs between the two runs depends on a secret, and is kept out of messages and of the
// composite. That is in trace.go. The built-in functions are listed in package function.
package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/function/patch"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Render runs the steps for one composite. After an error the caller must delete nothing.
//
// In Resources mode a failed patch to the composite gives a result as well as an error. The result's resources are
// valid, and applying them may be what fixes the patch. Finish prunes nothing for such a result.
func (p *Program) Render(ctx context.Context, in Input) (*Result, error) {
	t := p.trace(ctx, in)
	if t.err != nil {
		return nil, shortenedError{p.wrapError(t.redactIfSecret(t.err, t.scrambledErr))}
	}
	s := t.state
	result := &Result{
		Skipped:           s.Skipped,
		Composite:         s.Composite.Object,
		Ready:             s.Composite.Ready,
		ConnectionDetails: s.Composite.ConnectionDetails,
		Conditions:        t.conditions(),
		Context:           s.Context,
		TTL:               s.TTL,
		Withheld:          t.withheld(),
		partial:           s.CompositePatchErr != nil,
		secretFields:      t.secretFields,
	}
	for _, name := range s.Order {
		d := s.Desired[name]
		result.Resources = append(result.Resources, Resource{
			Name: name, Object: &unstructured.Unstructured{Object: d.Object}, Ready: d.Ready == metav1.ConditionTrue,
			Secret: t.secretPathsUnder(partResources, name),
		})
	}
	for _, warning := range t.warnings() {
		result.Warnings = append(result.Warnings, shorten(p.messagePrefix()+warning))
	}
	for i, skipped := range result.Skipped {
		result.Skipped[i].Reason = shorten(skipped.Reason)
	}
	if s.CompositePatchErr != nil {
		return result, shortenedError{p.wrapError(s.CompositePatchErr)}
	}
	return result, nil
}

// run runs every stage once.
func (p *Program) run(ctx context.Context, s *step.State) error {
	for _, run := range p.stages {
		if err := run(ctx, s); err != nil {
			return err
		}
		if err := checkSize(s); err != nil {
			return redact.Safe(err)
		}
	}
	return nil
}

// checkSize refuses a state whose desired objects, or whose context, are larger than value.MaxBytes.
func checkSize(s *step.State) error {
	total := value.Size(s.Composite.Object)
	for _, name := range s.Order {
		if total += value.Size(s.Desired[name].Object); total > value.MaxBytes {
			return fmt.Errorf("resource %q: %w", name, value.ErrTooLarge)
		}
	}
	for key, detail := range s.Composite.ConnectionDetails {
		total += len(key) + len(detail)
	}
	if total > value.MaxBytes || value.Size(s.Context) > value.MaxBytes {
		return value.ErrTooLarge
	}
	return nil
}

// newState returns the state that the first step sees.
func (p *Program) newState(in Input, reads *recorder) *step.State {
	s := &step.State{
		ObservedComposite: step.Observed{Object: withFirstUID(p.atCompositionVersion(in.Composite)), ConnectionDetails: in.ConnectionDetails},
		Observed:          make(map[string]step.Observed, len(in.Observed)),
		Composite:         step.Desired{Object: map[string]any{}},
		Desired:           map[string]*step.Desired{},
		Context:           value.CopyObject(in.Context),
		Values:            fleetOf(in).environment(),
		Lookup:            reads,
		Secrets:           reads,
		Functions:         reads,
	}
	for name, o := range p.associate(in.Observed) {
		s.Observed[name] = step.Observed{Object: o.Resource.Object, ConnectionDetails: o.ConnectionDetails}
	}
	if len(s.Values) > 0 {
		value.Overlay(s.Environment(), s.Values)
	}
	return s
}

// atCompositionVersion returns the composite with the apiVersion that the Composition names. All versions share one
// schema, and a template sets the composite's status in a document of that version.
func (p *Program) atCompositionVersion(composite *unstructured.Unstructured) map[string]any {
	if kind := composite.GroupVersionKind(); kind == p.compositeType || kind.GroupKind() != p.compositeType.GroupKind() {
		return composite.Object
	}
	seen := maps.Clone(composite.Object)
	seen["apiVersion"] = p.compositeType.GroupVersion().String()
	return seen
}

// withFirstUID returns the composite with the UID that it had before any restore, so that names that were patched
// from the UID do not change.
func withFirstUID(composite map[string]any) map[string]any {
	first := value.At[string](composite, "metadata", "annotations", keys.AnnotationFirstUID)
	if first == "" {
		return composite
	}
	composite = maps.Clone(composite)
	metadata := maps.Clone(value.At[map[string]any](composite, "metadata"))
	metadata["uid"], composite["metadata"] = first, metadata
	return composite
}

// associate returns the observed resources by their names within the Composition. In Resources mode, a resource
// that came from an anonymous template belongs to the template that is now at that position, even if that template
// has since been given a name.
func (p *Program) associate(observed []Observed) map[string]Observed {
	byName := make(map[string]Observed, len(observed))
	take := func(name string, o Observed) {
		if _, taken := byName[name]; !taken {
			byName[name] = o
		}
	}
	var unnamed []int
	for i, o := range observed {
		if o.Resource == nil {
			continue
		}
		if name := resourceName(o.Resource); name == "" || p.formerPosition(name) >= 0 {
			unnamed = append(unnamed, i)
		} else {
			take(name, o)
		}
	}
	for _, i := range unnamed {
		o := observed[i]
		if name := resourceName(o.Resource); name != "" {
			i = p.formerPosition(name)
		}
		if i < len(p.templateNames) {
			take(p.templateNames[i], o)
		}
	}
	return byName
}

// formerPosition returns N for the generated name resource-N if template N has since been given a name of its own.
// Otherwise it returns -1.
func (p *Program) formerPosition(name string) int {
	if !strings.HasPrefix(name, "resource-") || slices.Contains(p.templateNames, name) {
		return -1
	}
	for i := range p.templateNames {
		if patch.AnonymousName(i) == name {
			return i
		}
	}
	return -1
}

func resourceName(u *unstructured.Unstructured) string {
	return value.At[string](u.Object, "metadata", "annotations", keys.AnnotationResourceName)
}
