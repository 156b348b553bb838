package render

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/function/patch"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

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
