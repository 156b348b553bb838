package xcrd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

// An Edit is what replacing a generated CRD does to the spec of its resources. It leaves out their
// status, which the hub writes and no user could clear.
type Edit struct {
	changes []schemaChange
	// reserved are Crossplane's own fields, which an XRD cannot change.
	reserved fields
}

// A schemaChange is a pair of schemas of spec that a stored resource may pass between.
type schemaChange struct{ from, to *structural.Structural }

// A Drop is a field whose value the API server would prune.
type Drop struct {
	// Path has [*] for the items of a list.
	Path string
	// Required means that the old schema does not let a user remove the field.
	Required bool
}

// NewEdit compares a CRD as it is with what is to replace it.
func NewEdit(live, next *extv1.CustomResourceDefinition) (Edit, error) {
	e := Edit{reserved: compositeAdditions(&v1.CompositeResourceDefinition{}).spec}
	if live.Spec.Scope == extv1.NamespaceScoped {
		e.reserved = claimAdditions(&v1.CompositeResourceDefinition{}).spec
	}
	was, err := apihelpers.GetCRDStorageVersion(live)
	if err != nil {
		return Edit{}, err
	}
	// A resource is pruned by the version that it was stored in, and again by the one that it is read
	// in. A conversion webhook may move a field between the two.
	pairs := [][2]string{{was, was}}
	for _, stored := range live.Status.StoredVersions {
		pairs = append(pairs, [2]string{stored, stored})
	}
	if c := next.Spec.Conversion; c == nil || c.Strategy != extv1.WebhookConverter {
		pairs = append(pairs, [2]string{was, storageVersion(next).Name})
	}
	for _, pair := range slices.Compact(pairs) {
		from, to := specSchema(live, pair[0]), specSchema(next, pair[1])
		if from == nil || to == nil || SameJSON(from, to) {
			continue // The API server refuses to remove a stored version.
		}
		var c schemaChange
		if c.from, err = structuralOf(from); err == nil {
			c.to, err = structuralOf(to)
		}
		if err != nil {
			return Edit{}, fmt.Errorf("read the schemas of CRD %s: %w", live.Name, err)
		}
		e.changes = append(e.changes, c)
	}
	return e, nil
}

// ChangesSpec is false if the edit can drop nothing, whatever resources there are.
func (e Edit) ChangesSpec() bool { return len(e.changes) > 0 }

// Drops returns the fields that a resource would lose, sorted. A value that is only the old schema's
// default does not count: removing it would bring it back.
func (e Edit) Drops(u *unstructured.Unstructured) []Drop {
	var drops []Drop
	for _, c := range e.changes {
		before, _, _ := unstructured.NestedMap(u.Object, "spec")
		deleteFields(before, e.reserved)
		pruning.Prune(before, c.from, false)
		after := runtime.DeepCopyJSON(before)
		pruning.Prune(after, c.to, false)
		drops = append(drops, findDrops(u, fieldpath.Segments{fieldpath.Field("spec")}, before, after, c.from)...)
	}
	slices.SortFunc(drops, func(a, b Drop) int { return cmp.Compare(a.Path, b.Path) })
	return slices.Compact(drops)
}

// findDrops finds what pruning took from before, the value at a path of u. s is the old schema, or nil
// below an open object.
func findDrops(u *unstructured.Unstructured, path fieldpath.Segments, before, after any, s *structural.Structural) (drops []Drop) {
	s = cmp.Or(s, &structural.Structural{})
	switch before := before.(type) {
	case []any:
		for i, item := range before {
			at := append(slices.Clip(path), fieldpath.Segment{Type: fieldpath.SegmentIndex, Index: uint(i)})
			drops = append(drops, findDrops(u, at, item, after.([]any)[i], s.Items)...)
		}
	case map[string]any:
		for name, value := range before {
			at, field := append(slices.Clip(path), fieldpath.Field(name)), fieldSchema(s, name)
			kept, isKept := after.(map[string]any)[name]
			switch {
			case value == nil, isDefault(value, field) && !wasApplied(u, at):
			case isKept:
				drops = append(drops, findDrops(u, at, value, kept, field)...)
			default:
				required := s.ValueValidation != nil && slices.Contains(s.ValueValidation.Required, name)
				drops = append(drops, Drop{Path: wildcardPath(at), Required: required && (field == nil || field.Default.Object == nil)})
			}
		}
	}
	return drops
}

func fieldSchema(s *structural.Structural, name string) *structural.Structural {
	if field, ok := s.Properties[name]; ok {
		return &field
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}

func isDefault(value any, s *structural.Structural) bool {
	if s == nil || s.Default.Object == nil {
		return false
	}
	whole := runtime.DeepCopyJSONValue(s.Default.Object)
	defaulting.Default(whole, s)
	return SameJSON[any](value, whole)
}

func wildcardPath(path fieldpath.Segments) string {
	path = slices.Clone(path)
	for i, segment := range path {
		if segment.Type == fieldpath.SegmentIndex {
			path[i] = fieldpath.Field("*")
		}
	}
	return path.String()
}

func specSchema(crd *extv1.CustomResourceDefinition, version string) *schema {
	for i := range crd.Spec.Versions {
		if crd.Spec.Versions[i].Name == version {
			return new(rootOf(&crd.Spec.Versions[i]).Properties["spec"])
		}
	}
	return nil
}

func structuralOf(s *schema) (*structural.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	if err := extv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s, &internal, nil); err != nil {
		return nil, err
	}
	return structural.NewStructural(&internal)
}

// SameJSON compares as JSON values, since defaults and enums are raw JSON that the server reformats.
func SameJSON[T any](a, b T) bool {
	var values [2]any
	for i, v := range []T{a, b} {
		if text, err := json.Marshal(v); err != nil || json.Unmarshal(text, &values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// wasApplied reports whether the manifest that was last applied to a resource has a field. That tells
// a value which somebody chose from an equal one that the API server filled in.
func wasApplied(u *unstructured.Unstructured, path fieldpath.Segments) bool {
	if _, bound, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "claimRef"); bound && u.GetNamespace() == "" {
		return false // A composite is given its claim's defaults too.
	}
	var applied map[string]any
	if json.Unmarshal([]byte(u.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) == nil {
		if _, err := fieldpath.Pave(applied).GetValue(path.String()); err == nil {
			return true
		}
	}
	// A manager that creates or updates also owns the defaults. One that applies does not.
	return slices.ContainsFunc(u.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && managesField(entry, path)
	})
}

// managesField reports whether a field manager owns a field. It is false for a field in a list, whose
// items a manager knows by their keys or not at all.
func managesField(entry metav1.ManagedFieldsEntry, path fieldpath.Segments) bool {
	var owned map[string]any
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
		return false
	}
	for _, segment := range path {
		if owned, _ = owned["f:"+segment.Field].(map[string]any); owned == nil {
			return false
		}
	}
	return true
}
