package validate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/converge/servable"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const manifestPath = "spec.forProvider.manifest"

var kindList = schema.GroupVersionKind{Version: "v1", Kind: "List"}

// A fieldProblem is a field that a resource's kind does not have, or has with another type. It quotes no value.
type fieldProblem struct {
	severity Severity
	// path leads to the field, and shownPath is the part of it that a finding may show.
	path, shownPath string
	message         string
	wrongType       bool
}

func (p fieldProblem) withPrefix(prefix string) fieldProblem {
	p.path, p.shownPath = prefix+"."+p.path, strings.TrimSuffix(prefix+"."+p.shownPath, ".")
	return p
}

// checkFields checks a resource that may be incomplete, and those inside it.
func (set *schemaSet) checkFields(u *unstructured.Unstructured) (found []fieldProblem) {
	gvk := u.GroupVersionKind()
	s := set.structureOf(gvk)
	if s == nil {
		if fault := misspeltKind(gvk); fault != "" && gvk.Kind != "" {
			return []fieldProblem{{severity: Warning, path: "kind", shownPath: "kind", message: fault}}
		} else if gvk.Kind != "" {
			set.unchecked[gvk.GroupKind().String()]++
		}
		return nil
	}
	walkSchema(s, u.Object, nil, func(at fieldpath.Segments, wanted string) {
		problem := fieldProblem{severity: Error, path: at.String(), shownPath: at.String(), message: "must be of type " + wanted, wrongType: wanted != ""}
		if wanted == "" {
			problem.message = "unknown field" + suggestionIn(s, problem.path)
		}
		// In a Secret, an unknown key may be a value that was indented wrongly, so it is not shown.
		if gvk.GroupKind() == (schema.GroupKind{Kind: "Secret"}) && wanted == "" && fixSpelling(s, slices.Clone(at)) == "" {
			problem.shownPath, problem.message = at[:len(at)-1].String(), "unknown field "+redact.Placeholder
		}
		found = append(found, problem)
	})
	return append(found, set.checkEmbedded(u)...)
}

// checkEmbedded checks an Object's manifest, or the items of a List.
func (set *schemaSet) checkEmbedded(u *unstructured.Unstructured) (found []fieldProblem) {
	add := func(prefix string, content any, typesKnown bool) {
		for _, problem := range set.checkFields(&unstructured.Unstructured{Object: field.Map(content)}) {
			if typesKnown || !problem.wrongType {
				found = append(found, problem.withPrefix(prefix))
			}
		}
	}
	if items, _ := u.Object["items"].([]any); u.GroupVersionKind() == kindList {
		for i, item := range items {
			add(fmt.Sprintf("items[%d]", i), item, true)
		}
	} else if inner := manifestOf(u); inner != nil {
		references := field.Get(u.Object, "spec", "references")
		// The Object's references may replace a placeholder, but cannot turn a list into one resource.
		if fault := servable.Check(inner); fault != nil && (references == nil || inner.IsList()) {
			problem := fieldProblem{severity: Error, path: fault.Field, shownPath: fault.Field, message: fault.Message, wrongType: !inner.IsList()}
			return []fieldProblem{problem.withPrefix(manifestPath)}
		}
		add(manifestPath, inner.Object, references == nil)
	}
	return found
}

// manifestOf returns nil for what is not an Object with a manifest.
func manifestOf(u *unstructured.Unstructured) *unstructured.Unstructured {
	if object := field.Map(u.Object, strings.Split(manifestPath, ".")...); object != nil && u.GroupVersionKind().GroupKind() == objectv1.ObjectKind.GroupKind() {
		return &unstructured.Unstructured{Object: object}
	}
	return nil
}

// walkSchema reports each field that a schema lacks, and each one of another type with the type that it wants.
func walkSchema(s *structural.Structural, value any, at fieldpath.Segments, report func(at fieldpath.Segments, wanted string)) {
	if value == nil || s == nil {
		return
	}
	if s.Type != "" && !hasType(value, s.Type) {
		report(at, s.Type)
		return
	}
	for i, item := range field.List(value) {
		walkSchema(s.Items, item, append(at, fieldpath.Segment{Type: fieldpath.SegmentIndex, Index: uint(i)}), report)
	}
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		here := append(at, fieldpath.Field(name))
		if property, known := s.Properties[name]; known {
			walkSchema(&property, object[name], here, report)
		} else if s.AdditionalProperties != nil {
			walkSchema(s.AdditionalProperties.Structural, object[name], here, report)
		} else if !s.XPreserveUnknownFields && !s.XEmbeddedResource {
			report(here, "")
		}
	}
}

func hasType(value any, wanted string) bool {
	switch value := value.(type) {
	case map[string]any:
		return wanted == "object"
	case []any:
		return wanted == "array"
	case bool:
		return wanted == "boolean"
	case string:
		// This is what a template prints for a value that only the hub has.
		return wanted == "string" || value == "<no value>"
	case float64:
		return wanted == "number" || wanted == "integer" && value == math.Trunc(value)
	}
	return wanted == "number" || wanted == "integer"
}
