package offline

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// XRDs are the XRDs among some files.
type XRDs []xpv1.CompositeResourceDefinition

// Find returns the XRD that defines a kind of claim or composite, or nil.
func (all XRDs) Find(kind schema.GroupKind) (_ *xpv1.CompositeResourceDefinition, isClaim bool) {
	for i := range all {
		xrd := &all[i]
		if isClaim = xrd.OffersClaim() && xrd.ClaimGVK().GroupKind() == kind; isClaim || xrd.CompositeGVK().GroupKind() == kind {
			return xrd, isClaim
		}
	}
	return nil, false
}

// ApplyDefaults gives a claim or composite its XRD's defaults and removes the fields that the XRD
// lacks, as storing it would. It returns the paths of the removed fields.
func ApplyDefaults(xrd *xpv1.CompositeResourceDefinition, u *unstructured.Unstructured) (unknown []string, err error) {
	derive := xcrd.ForComposite
	if xrd.OffersClaim() && u.GetKind() == xrd.Spec.ClaimNames.Kind {
		derive = xcrd.ForClaim
	}
	crd, err := derive(xrd)
	if err != nil {
		return nil, fmt.Errorf("XRD %s: %w", xrd.Name, err)
	}
	s, err := NewSchema(crd, u.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	return s.PruneAndDefault(u.Object), nil
}

// A Schema is one version of a CRD, in the forms that the API server's libraries take.
type Schema struct {
	Props     apiextensions.JSONSchemaProps
	Structure *structural.Structural
	// HasStatus is true if the version has the status subresource.
	HasStatus bool
}

// NewSchema fails if the CRD does not serve the version.
func NewSchema(crd *extv1.CustomResourceDefinition, version string) (*Schema, error) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Name == version && v.Served })
	if i < 0 || crd.Spec.Versions[i].Schema == nil || crd.Spec.Versions[i].Schema.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("%s does not serve the version %s", crd.Name, version)
	}
	served := crd.Spec.Versions[i]
	s := &Schema{HasStatus: served.Subresources != nil && served.Subresources.Status != nil}
	err := extv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served.Schema.OpenAPIV3Schema, &s.Props, nil)
	if err == nil {
		s.Structure, err = structural.NewStructural(&s.Props)
	}
	if err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", crd.Name, err)
	}
	return s, nil
}

// PruneAndDefault changes an object as the API server does on decoding it, and returns the pruned fields.
func (s *Schema) PruneAndDefault(object map[string]any) []string {
	unknown := pruning.PruneWithOptions(object, s.Structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.Structure)
	defaulting.Default(object, s.Structure)
	return unknown
}
