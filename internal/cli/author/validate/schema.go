package validate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/internal/cli/author/offline"
)

// A versionSchema validates the resources of one version of a CRD.
type versionSchema struct {
	*offline.Schema
	openAPI validation.SchemaValidator
	rules   func() *cel.Validator
}

func newSchema(crd *extv1.CustomResourceDefinition, version string) (*versionSchema, error) {
	s, err := offline.NewSchema(crd, version)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(&s.Props)
	if err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", crd.Name, err)
	}
	return &versionSchema{s, openAPI, sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.Structure, true, celconfig.PerCallLimit) })}, nil
}

// check finds what the API server would refuse in a creation with strict field validation.
func (s *versionSchema) check(ctx context.Context, original *unstructured.Unstructured) (errs field.ErrorList, unknown []string) {
	u := original.DeepCopy()
	invalid, unknown := objectmeta.CoerceWithOptions(nil, u.Object, s.Structure, true, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if invalid != nil {
		invalid.BadValue = field.OmitValueType{}
		return field.ErrorList{invalid}, nil
	}
	unknown = append(unknown, s.PruneAndDefault(u.Object)...)
	if s.HasStatus {
		delete(u.Object, "status")
	}
	if u.GetName() == "" && u.GetGenerateName() != "" {
		u.SetName(u.GetGenerateName() + "x")
	}
	errs = slices.Concat(
		apivalidation.ValidateObjectMetaAccessor(u, u.GetNamespace() != "", apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, u.Object, s.openAPI),
		objectmeta.Validate(ctx, nil, u.Object, s.Structure, false),
		listtype.ValidateListSetsAndMaps(nil, s.Structure, u.Object))
	// Like the API server, run no rule on a value of the wrong shape.
	blocking := []field.ErrorType{field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid}
	if !slices.ContainsFunc(errs, func(e *field.Error) bool { return slices.Contains(blocking, e.Type) }) {
		broken, _ := s.rules().Validate(ctx, nil, s.Structure, u.Object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	return errs, unknown
}

// A schemaSet knows Kubernetes' own kinds, and those of the CRDs that were registered.
type schemaSet struct {
	builtIns builtInSchemas
	crds     map[schema.GroupKind]*extv1.CustomResourceDefinition
	schemas  map[schema.GroupVersionKind]*versionSchema
	// unchecked counts, by kind, the resources for which checkFields found no schema.
	unchecked map[string]int
}

// hubCRDs parses the CRDs once. They are shared, and must not be changed.
var hubCRDs = sync.OnceValues(crds.All)

// newSchemaSet registers the hub's own CRDs.
func newSchemaSet() (*schemaSet, error) {
	set := &schemaSet{
		builtIns:  builtInSchemas{},
		crds:      map[schema.GroupKind]*extv1.CustomResourceDefinition{},
		schemas:   map[schema.GroupVersionKind]*versionSchema{},
		unchecked: map[string]int{},
	}
	own, err := hubCRDs()
	for _, crd := range own {
		set.register(crd)
	}
	return set, err
}

func (set *schemaSet) register(crd *extv1.CustomResourceDefinition) {
	set.crds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
}

// schema returns nil for a kind that has no registered CRD.
func (set *schemaSet) schema(gvk schema.GroupVersionKind) (s *versionSchema, err error) {
	if s = set.schemas[gvk]; s == nil && set.crds[gvk.GroupKind()] != nil {
		s, err = newSchema(set.crds[gvk.GroupKind()], gvk.Version)
		set.schemas[gvk] = s
	}
	return s, err
}

// structureOf returns the fields of a built-in kind, or of one whose CRD is known, or else nil.
func (set *schemaSet) structureOf(gvk schema.GroupVersionKind) *structural.Structural {
	s, _ := set.schema(gvk) // A CRD that cannot be read is reported where it stands, and a spoke may serve other versions.
	if s == nil {
		return set.builtIns.of(gvk)
	}
	root := *s.Structure
	root.Properties = set.builtIns.fieldsOf(reflect.TypeFor[metav1.PartialObjectMetadata]())
	for name, property := range s.Structure.Properties {
		if name != "metadata" {
			root.Properties[name] = property
		}
	}
	return &root
}

// builtInSchemas derives the schemas of Kubernetes' own kinds from their Go types, which the program has anyway.
// They tell fields and types, and nothing of which values are allowed.
type builtInSchemas map[reflect.Type]*structural.Structural

// of returns nil for any other kind.
func (b builtInSchemas) of(gvk schema.GroupVersionKind) *structural.Structural {
	object, err := scheme.Scheme.New(gvk)
	if err != nil {
		return nil
	}
	return b.ofType(reflect.TypeOf(object))
}

func (b builtInSchemas) ofType(t reflect.Type) *structural.Structural {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known := b[t]; known != nil {
		return known
	}
	b[t] = &anySchema // for a type that holds itself
	s := &structural.Structural{}
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), kind == reflect.Interface:
		s = &anySchema // a quantity, a time, a number or name, or a resource within a resource
	case kind == reflect.Struct:
		s.Type, s.Properties = "object", b.fieldsOf(t)
	case kind == reflect.Map:
		s.Type, s.AdditionalProperties = "object", &structural.StructuralOrBool{Structural: b.ofType(t.Elem())}
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s.Type = "string"
	case kind == reflect.Slice:
		s.Type, s.Items = "array", b.ofType(t.Elem())
	case kind == reflect.Bool:
		s.Type = "boolean"
	case kind == reflect.Float32, kind == reflect.Float64:
		s.Type = "number"
	default:
		s.Type = "integer"
	}
	b[t] = s
	return s
}

func (b builtInSchemas) fieldsOf(t reflect.Type) map[string]structural.Structural {
	properties := map[string]structural.Structural{}
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "-", !f.IsExported():
		case name == "" && f.Anonymous:
			maps.Copy(properties, b.ofType(f.Type).Properties)
		default:
			properties[cmp.Or(name, f.Name)] = *b.ofType(f.Type)
		}
	}
	return properties
}

// misspeltKind says what is wrong with a kind that is not in one of Kubernetes' own API versions, or is empty.
func misspeltKind(gvk schema.GroupVersionKind) string {
	if !scheme.Scheme.IsVersionRegistered(gvk.GroupVersion()) || scheme.Scheme.Recognizes(gvk) {
		return ""
	}
	nearest, least := "", 3
	for _, gv := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		for kind := range scheme.Scheme.KnownTypes(gv) {
			name, d := gv.String()+" "+kind, editDistance(kind, gvk.Kind)
			if (gv == gvk.GroupVersion() || d == 0 && gv.Version == "v1") && (d < least || d == least && name < nearest) {
				nearest, least = name, d
			}
		}
	}
	return strings.TrimSuffix(gvk.GroupVersion().String()+" has no kind "+gvk.Kind+"; the nearest is "+nearest, "; the nearest is ")
}
