package xcrd

import (
	"encoding/json"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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
