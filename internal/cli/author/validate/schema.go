package validate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A versionSchema is one version of a CRD, as the API server prepares it.
type versionSchema struct {
	structure *structural.Structural
	openAPI   validation.SchemaValidator
	rules     func() *cel.Validator
	hasStatus bool
}

func newSchema(crd *extv1.CustomResourceDefinition, version string) (*versionSchema, error) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Name == version && v.Served })
	if i < 0 || crd.Spec.Versions[i].Schema == nil || crd.Spec.Versions[i].Schema.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("%s does not serve the version %s", crd.Name, version)
	}
	served := crd.Spec.Versions[i]
	var props apiextensions.JSONSchemaProps
	err := extv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served.Schema.OpenAPIV3Schema, &props, nil)
	s := &versionSchema{hasStatus: served.Subresources != nil && served.Subresources.Status != nil}
	if err == nil {
		s.structure, err = structural.NewStructural(&props)
	}
	if err == nil {
		s.openAPI, _, err = validation.NewSchemaValidator(&props)
	}
	if err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", crd.Name, err)
	}
	s.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.structure, true, celconfig.PerCallLimit) })
	return s, nil
}

// admit prunes and defaults an object as the API server would on decoding it, and returns the pruned fields.
func (s *versionSchema) admit(object map[string]any) []string {
	unknown := pruning.PruneWithOptions(object, s.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
	defaulting.Default(object, s.structure)
	return unknown
}

// check finds what the API server would refuse in a creation with strict field validation.
func (s *versionSchema) check(ctx context.Context, original *unstructured.Unstructured) (errs field.ErrorList, unknown []string) {
	u := original.DeepCopy()
	invalid, unknown := objectmeta.CoerceWithOptions(nil, u.Object, s.structure, true, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if invalid != nil {
		invalid.BadValue = field.OmitValueType{}
		return field.ErrorList{invalid}, nil
	}
	unknown = append(unknown, s.admit(u.Object)...)
	if s.hasStatus {
		delete(u.Object, "status")
	}
	if u.GetName() == "" && u.GetGenerateName() != "" {
		u.SetName(u.GetGenerateName() + "x")
	}
	errs = slices.Concat(
		apivalidation.ValidateObjectMetaAccessor(u, u.GetNamespace() != "", apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, u.Object, s.openAPI),
		objectmeta.Validate(ctx, nil, u.Object, s.structure, false),
		listtype.ValidateListSetsAndMaps(nil, s.structure, u.Object))
	// Like the API server, run no rule on a value of the wrong shape.
	blocking := []field.ErrorType{field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid}
	if !slices.ContainsFunc(errs, func(e *field.Error) bool { return slices.Contains(blocking, e.Type) }) {
		broken, _ := s.rules().Validate(ctx, nil, s.structure, u.Object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	return errs, unknown
}

// Default gives a claim or composite its XRD's defaults and removes the fields that the XRD lacks,
// as storing it would. It returns the paths of those.
func Default(xrd *v1.CompositeResourceDefinition, u *unstructured.Unstructured) (unknown []string, err error) {
	derive := xcrd.ForComposite
	if xrd.OffersClaim() && u.GetKind() == xrd.Spec.ClaimNames.Kind {
		derive = xcrd.ForClaim
	}
	crd, err := derive(xrd)
	if err != nil {
		return nil, fmt.Errorf("XRD %s: %w", xrd.Name, err)
	}
	s, err := newSchema(crd, u.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	return s.admit(u.Object), nil
}
