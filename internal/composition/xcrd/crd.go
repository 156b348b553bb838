// Package xcrd derives the CRDs of a composite and its claim from an XRD, and answers questions
// about them. Start at ForComposite in crd.go. fields.go has the fields that the hub adds to the author's
// schema, edit.go finds what an edit would drop, and hubonly.go has the version without rules.
package xcrd

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

// The categories of the generated CRDs.
const (
	CategoryComposite = "composite"
	CategoryClaim     = "claim"
)

// maxNameLength bounds the names of composites and claims, which end up in the values of labels.
const maxNameLength = 63

// ForComposite returns the composite's CRD. It has no owner: garbage collection would take every composite with it.
func ForComposite(xrd *v1.CompositeResourceDefinition) (*extv1.CustomResourceDefinition, error) {
	if err := Validate(xrd).ToAggregate(); err != nil {
		return nil, err
	}
	return generate(xrd, xrd.Spec.Names, compositeAdditions(xrd)), nil
}

// ForClaim returns the claim's CRD, or nil if the XRD offers no claim.
func ForClaim(xrd *v1.CompositeResourceDefinition) (*extv1.CustomResourceDefinition, error) {
	if err := Validate(xrd).ToAggregate(); err != nil || !xrd.OffersClaim() {
		return nil, err
	}
	return generate(xrd, *xrd.Spec.ClaimNames, claimAdditions(xrd)), nil
}

// AuthorDefines reports whether the referenceable version's own schema has the field, such as
// ("spec", "placement"). If so, the field is the author's and means nothing to the hub.
func AuthorDefines(xrd *v1.CompositeResourceDefinition, section, name string) bool {
	for _, version := range xrd.Spec.Versions {
		if authored, err := authoredSchema(version); version.Referenceable && err == nil {
			return has(authored.Properties[section].Properties, name)
		}
	}
	return false
}

// Validate finds what makes it impossible to derive CRDs. The API server judges the schemas themselves.
func Validate(xrd *v1.CompositeResourceDefinition) field.ErrorList {
	var errs field.ErrorList
	spec := field.NewPath("spec")
	if want := xrd.Spec.Names.Plural + "." + xrd.Spec.Group; xrd.Name != want {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), xrd.Name, "must be <names.plural>.<group>: "+want))
	}
	if scope := xrd.Spec.Scope; scope != "" && scope != v1.ScopeLegacyCluster {
		errs = append(errs, field.NotSupported(spec.Child("scope"), scope, []v1.Scope{v1.ScopeLegacyCluster}))
	}
	if claim, own := xrd.Spec.ClaimNames, xrd.Spec.Names; claim != nil {
		for _, n := range [][3]string{
			{"kind", claim.Kind, own.Kind}, {"plural", claim.Plural, own.Plural},
			{"singular", claim.Singular, own.Singular}, {"listKind", claim.ListKind, own.ListKind},
		} {
			if n[1] != "" && n[1] == n[2] {
				errs = append(errs, field.Invalid(spec.Child("claimNames", n[0]), n[1], "must differ from the composite's"))
			}
		}
	}
	referenceable := 0
	for i, version := range xrd.Spec.Versions {
		path := spec.Child("versions").Index(i)
		if version.Referenceable {
			referenceable++
		}
		if version.Referenceable && !version.Served {
			errs = append(errs, field.Invalid(path.Child("served"), false, "the referenceable version must be served"))
		}
		if version.Name == HubOnlyVersion {
			errs = append(errs, field.Invalid(path.Child("name"), version.Name, "is reserved for the hub"))
		}
		if _, err := authoredSchema(version); err != nil {
			errs = append(errs, field.Invalid(path.Child("schema", "openAPIV3Schema"), field.OmitValueType{}, err.Error()))
		}
	}
	if referenceable != 1 {
		errs = append(errs, field.Invalid(spec.Child("versions"), field.OmitValueType{}, "exactly one version must be referenceable"))
	}
	return errs
}

func authoredSchema(version v1.CompositeResourceDefinitionVersion) (schema, error) {
	var s schema
	if version.Schema == nil || len(version.Schema.OpenAPIV3Schema.Raw) == 0 {
		return s, nil
	}
	err := json.Unmarshal(version.Schema.OpenAPIV3Schema.Raw, &s)
	return s, err
}

func generate(xrd *v1.CompositeResourceDefinition, names extv1.CustomResourceDefinitionNames, add additions) *extv1.CustomResourceDefinition {
	crd := &extv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: extv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: names.Plural + "." + xrd.Spec.Group, Labels: maps.Clone(xrd.Labels)},
		Spec: extv1.CustomResourceDefinitionSpec{
			Group:      xrd.Spec.Group,
			Names:      *names.DeepCopy(),
			Scope:      add.scope,
			Conversion: xrd.Spec.Conversion.DeepCopy(),
		},
	}
	if extra := xrd.Spec.Metadata; extra != nil {
		crd.Annotations = maps.Clone(extra.Annotations)
		for key, value := range extra.Labels {
			metav1.SetMetaDataLabel(&crd.ObjectMeta, key, value)
		}
	}
	Untrack(&crd.ObjectMeta)
	if !slices.Contains(names.Categories, add.category) {
		crd.Spec.Names.Categories = append(crd.Spec.Names.Categories, add.category)
	}
	for _, version := range xrd.Spec.Versions {
		authored, _ := authoredSchema(version) // Validate has read it.
		crd.Spec.Versions = append(crd.Spec.Versions, extv1.CustomResourceDefinitionVersion{
			Name:                     version.Name,
			Served:                   version.Served,
			Storage:                  version.Referenceable,
			Deprecated:               ptr.Deref(version.Deprecated, false),
			DeprecationWarning:       version.DeprecationWarning,
			Schema:                   &extv1.CustomResourceValidation{OpenAPIV3Schema: rootSchema(authored, add)},
			Subresources:             &extv1.CustomResourceSubresources{Status: &extv1.CustomResourceSubresourceStatus{}},
			AdditionalPrinterColumns: slices.Concat(version.AdditionalPrinterColumns, add.columns),
		})
	}
	// With the server's defaults in place, the result can be compared with what is stored.
	extv1.SetDefaults_CustomResourceDefinitionSpec(&crd.Spec)
	return crd
}

func rootSchema(authored schema, add additions) *schema {
	name := authored.Properties["metadata"].Properties["name"]
	length := min(cmp.Or(ptr.Deref(name.MaxLength, 0), maxNameLength), maxNameLength)
	root := object(fields{
		"apiVersion": text(),
		"kind":       text(),
		"metadata":   object(fields{"name": {Type: "string", MaxLength: &length}}),
		"spec":       section(authored.Properties["spec"], add.spec, add.specUnlessAuthored),
		"status":     section(authored.Properties["status"], statusFields(), add.statusUnlessAuthored),
	}, "spec")
	root.Description = authored.Description
	root.XValidations = authored.XValidations
	// A claim with no status at all would look finished to kstatus. The default must be valid, so
	// it is left out where the author's rules might refuse it.
	if status := root.Properties["status"]; add.category == CategoryClaim && len(status.Required)+len(status.OneOf)+len(status.XValidations) == 0 {
		status.Default = &extv1.JSON{Raw: []byte(`{"observedGeneration":-1}`)}
		root.Properties["status"] = status
	}
	return &root
}

// section returns the schema of spec or status: what Crossplane keeps of the author's, with the hub's fields.
func section(authored schema, always, unlessAuthored fields) schema {
	s := object(fields{}, authored.Required...)
	s.Description = authored.Description
	s.OneOf = authored.OneOf
	s.XValidations = authored.XValidations
	s.XPreserveUnknownFields = authored.XPreserveUnknownFields
	for _, layer := range []fields{unlessAuthored, authored.Properties, always} {
		maps.Copy(s.Properties, layer)
	}
	return s
}

// safeguards are the keys with which a user tells Argo CD or Flux to leave a resource alone.
var safeguards = []string{"argocd.argoproj.io/sync-options", "argocd.argoproj.io/compare-options", "kustomize.toolkit.fluxcd.io/prune"}

func isTracking(key, _ string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	ofTool := hasPrefix && (prefix == "argocd.argoproj.io" || strings.HasSuffix("."+prefix, ".fluxcd.io"))
	return key == "app.kubernetes.io/instance" || ofTool && !slices.Contains(safeguards, key)
}

// Untrack removes the labels and annotations by which Argo CD and Flux know their resources, and
// reports whether there were any. A generated CRD is in no repository, so either tool would prune
// one that had them, and every claim with it.
func Untrack(crd *metav1.ObjectMeta) bool {
	before := len(crd.Labels) + len(crd.Annotations)
	maps.DeleteFunc(crd.Labels, isTracking)
	maps.DeleteFunc(crd.Annotations, isTracking)
	return len(crd.Labels)+len(crd.Annotations) < before
}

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

// IsGenerated reports whether a CRD is that of an XRD's composites or claims, whoever made it.
func IsGenerated(crd *extv1.CustomResourceDefinition) bool {
	categories := crd.Spec.Names.Categories
	return slices.Contains(categories, CategoryComposite) || slices.Contains(categories, CategoryClaim)
}
