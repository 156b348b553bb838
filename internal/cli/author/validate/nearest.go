package validate

import (
	"maps"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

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
