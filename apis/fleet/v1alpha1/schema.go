package v1alpha1

import (
	_ "embed"
	"sync"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go tool controller-gen crd paths=./_fields output:crd:dir=_fields

//go:embed _fields/fields.axle.dev_carriers.yaml
var carrierCRD []byte

var carrierFields = sync.OnceValue(func() map[string]extv1.JSONSchemaProps {
	var crd extv1.CustomResourceDefinition
	if err := yaml.Unmarshal(carrierCRD, &crd); err != nil {
		panic("the generated field schemas do not parse: " + err.Error())
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
})

// FieldSchemas are the schemas of the fields that Axle adds to generated CRDs.
//
// +kubebuilder:object:generate=false
type FieldSchemas struct {
	// Placement is a claim's spec.placement.
	Placement extv1.JSONSchemaProps
	// PlacementStatus is a claim's status.placement.
	PlacementStatus extv1.JSONSchemaProps
	// RolloutStatus is a claim's status.rollout.
	RolloutStatus extv1.JSONSchemaProps
	// Report is a claim's status.axle.
	Report extv1.JSONSchemaProps
	// Fleet is a composite's spec.fleet.
	Fleet extv1.JSONSchemaProps
}

// Schemas returns a new copy of the field schemas.
func Schemas() FieldSchemas {
	field := func(name string) extv1.JSONSchemaProps {
		schema := carrierFields()[name]
		return *schema.DeepCopy()
	}
	return FieldSchemas{
		Placement:       field("placement"),
		PlacementStatus: field("placementStatus"),
		RolloutStatus:   field("rolloutStatus"),
		Report:          field("report"),
		Fleet:           field("fleet"),
	}
}
