package xcrd

import (
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

// A Shape prunes and defaults a composite as the API server will. Without that, a field that the XRD
// lacks or fills in would look like a change after every write. The zero value changes nothing.
type Shape struct{ root *structural.Structural }

// ShapeOf returns the zero Shape if the XRD is invalid, which its own status says.
func ShapeOf(xrd *v1.CompositeResourceDefinition) Shape {
	crd, err := ForComposite(xrd)
	if err != nil {
		return Shape{}
	}
	root, err := structuralOf(rootOf(storageVersion(crd)))
	if err != nil {
		return Shape{}
	}
	return Shape{root}
}

// Prune removes the fields that the schema lacks from a section, "spec" or "status".
func (s Shape) Prune(composite map[string]any, section string) {
	if s.root != nil {
		pruning.Prune(composite[section], new(s.root.Properties[section]), false)
	}
}

// Conform prunes a section, and fills in its defaults.
func (s Shape) Conform(composite map[string]any, section string) {
	if s.root == nil {
		return
	}
	s.Prune(composite, section)
	schema := s.root.Properties[section]
	defaulting.PruneNonNullableNullsWithoutDefaults(composite[section], &schema)
	defaulting.Default(composite[section], &schema)
}
