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

// anySchema is a schema under which every path exists.
var anySchema = structural.Structural{Extensions: structural.Extensions{XPreserveUnknownFields: true}}

// withMetadata adds what a CRD's schema leaves to the API server.
func withMetadata(root *structural.Structural) *structural.Structural {
	metadata := structural.Structural{Properties: map[string]structural.Structural{}}
	for _, name := range []string{
		"name", "generateName", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp",
		"deletionTimestamp", "labels", "annotations", "ownerReferences", "finalizers",
	} {
		metadata.Properties[name] = anySchema
	}
	properties := map[string]structural.Structural{}
	maps.Copy(properties, root.Properties)
	properties["metadata"] = metadata
	return &structural.Structural{Properties: properties}
}

// resolvePath returns how many segments of a path a schema has, and the schema that those lead to.
func resolvePath(s *structural.Structural, path fieldpath.Segments) (int, *structural.Structural) {
	for i, segment := range path {
		property, known := s.Properties[segment.Field]
		switch isIndex := segment.Type == fieldpath.SegmentIndex; {
		case isIndex && s.Items != nil:
			s = s.Items
		case !isIndex && known:
			s = &property
		case !isIndex && s.AdditionalProperties != nil && s.AdditionalProperties.Structural != nil:
			s = s.AdditionalProperties.Structural
		case s.XPreserveUnknownFields, !isIndex && s.AdditionalProperties != nil && s.AdditionalProperties.Bool:
			s = &anySchema
		default:
			return i, s
		}
	}
	return len(path), s
}

func hasPath(root *structural.Structural, text string) bool {
	path, err := fieldpath.Parse(text)
	n, _ := resolvePath(withMetadata(root), path)
	return err == nil && n == len(path)
}

// suggestion ends a message with the real path that is nearest to one that does not exist.
func suggestion(root *structural.Structural, text string) string {
	return suggestionIn(withMetadata(root), text)
}

// suggestionIn is suggestion for a schema that has its metadata.
func suggestionIn(root *structural.Structural, text string) string {
	path, err := fieldpath.Parse(text)
	if err != nil || len(path) == 0 || len(text) > 512 {
		return ""
	}
	nearest := fixSpelling(root, slices.Clone(path))
	if nearest == "" {
		nearest = findElsewhere(root, path)
	}
	if nearest == "" || nearest == text {
		return ""
	}
	return "; the nearest is " + nearest
}

// fixSpelling corrects each field name that is one or two letters off, or returns "".
func fixSpelling(root *structural.Structural, path fieldpath.Segments) string {
	for {
		n, s := resolvePath(root, path)
		if n == len(path) {
			return path.String()
		}
		best, least := "", 3
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if d := editDistance(name, path[n].Field); d < least {
				best, least = name, d
			}
		}
		if best == "" {
			return ""
		}
		path[n] = fieldpath.Field(best)
	}
}

// findElsewhere searches the whole schema, and weighs the last name most: the field may be at another level.
func findElsewhere(root *structural.Structural, path fieldpath.Segments) (best string) {
	text, leaf, least := path.String(), path[len(path)-1].Field, 0
	var visit func(s *structural.Structural, at fieldpath.Segments)
	visit = func(s *structural.Structural, at fieldpath.Segments) {
		if s.Items != nil {
			visit(s.Items, append(at, fieldpath.FieldOrIndex("0")))
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			here, property := append(slices.Clip(at), fieldpath.Field(name)), s.Properties[name]
			if score := 4*editDistance(name, leaf) + editDistance(here.String(), text); best == "" || score < least {
				best, least = here.String(), score
			}
			visit(&property, here)
		}
	}
	visit(root, nil)
	return best
}

// editDistance counts the bytes to insert, delete or replace to make b of a.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal = 1 + min(diagonal, row[j], row[j+1])
			}
			row[j+1], diagonal = diagonal, row[j+1]
		}
	}
	return row[len(b)]
}
