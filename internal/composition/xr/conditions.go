package xr

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
)

// Condition returns the resource's condition. It is empty if there is none, or if it says that it
// is about an earlier generation.
func Condition(u *unstructured.Unstructured, conditionType string) metav1.Condition {
	for _, entry := range field.List(u.Object, "status", "conditions") {
		var c metav1.Condition
		fields, _ := entry.(map[string]any)
		if fields["type"] == conditionType && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &c) == nil &&
			(c.ObservedGeneration == 0 || c.ObservedGeneration == u.GetGeneration()) {
			return c
		}
	}
	return metav1.Condition{}
}

// HoldsEmptyRender reports whether a claim or a composite, or any composite below it, has rendered
// nothing and waits for that to be confirmed.
func HoldsEmptyRender(u *unstructured.Unstructured) bool {
	return slices.ContainsFunc([]string{keys.Synced, keys.Healthy}, func(conditionType string) bool {
		c := Condition(u, conditionType)
		return c.Status == metav1.ConditionFalse && c.Reason == keys.ReasonEmptyRender
	})
}

// EmptyRenderID identifies the spec and revision on which a composite renders nothing. The copies of a
// claim share it, so that one confirmation serves every wave.
func EmptyRenderID(composite *unstructured.Unstructured) string {
	spec := maps.Clone(field.Map(composite.Object, "spec"))
	for _, name := range []string{"resourceRefs", "writeConnectionSecretToRef", "fleet"} {
		delete(spec, name)
	}
	content, _ := json.Marshal(spec) // It holds nothing but what came from JSON.
	return names.Hash(composite.GetKind(), string(content))
}

// ConfirmsEmpty reports whether a claim or a top composite has confirmed the empty render with this ID.
func ConfirmsEmpty(o metav1.Object, id string) bool {
	return slices.Contains(strings.Split(o.GetAnnotations()[keys.AnnotationConfirmedEmpty], ","), id)
}
