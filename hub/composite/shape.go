package composite

import (
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/xcrd"
)

// A shape prunes and defaults a composite as the API server will. Otherwise a patch to a field that
// the XRD lacks would look like a change on every turn.
type shape struct{ root *structural.Structural }

// shapeOf returns a shape that changes nothing if the XRD is invalid, which its own status says.
func shapeOf(xrd *v1.CompositeResourceDefinition) shape {
	crd, err := xcrd.ForComposite(xrd)
	if err != nil {
		return shape{}
	}
	validation, err := apihelpers.GetSchemaForVersion(crd, xrd.CompositeGVK().Version)
	var internal apiextensions.JSONSchemaProps
	if err != nil || extv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(validation.OpenAPIV3Schema, &internal, nil) != nil {
		return shape{}
	}
	root, err := structural.NewStructural(&internal)
	if err != nil {
		return shape{}
	}
	return shape{root}
}

func (s shape) conform(composite map[string]any, section string) {
	if s.root == nil {
		return
	}
	schema := s.root.Properties[section]
	pruning.Prune(composite[section], &schema, false)
	defaulting.PruneNonNullableNullsWithoutDefaults(composite[section], &schema)
	defaulting.Default(composite[section], &schema)
}

// hubStatus are the status fields that are not the author's.
var hubStatus = []string{"conditions", "connectionDetails", "claimConditionTypes"}

// status returns the composite's status with the rendered fields. As in Crossplane, a pipeline's
// fields replace the author's earlier ones, and those of Resources mode are added to them.
func (s shape) status(composite *unstructured.Unstructured, rendered map[string]any, replace bool) map[string]any {
	status := storedStatus(composite)
	if replace {
		maps.DeleteFunc(status, func(field string, _ any) bool { return !slices.Contains(hubStatus, field) })
	}
	merge(status, rendered)
	s.conform(map[string]any{"status": status}, "status")
	return status
}

// storedStatus returns a copy that is never nil.
func storedStatus(composite *unstructured.Unstructured) map[string]any {
	status := map[string]any{}
	stored, _ := composite.Object["status"].(map[string]any)
	merge(status, stored)
	return status
}
