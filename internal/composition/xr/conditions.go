package xr

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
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

// SpokeOf returns the spoke of a copy, or "" for a composite without placement.
func SpokeOf(composite *unstructured.Unstructured) string {
	return field.Text(composite.Object, "spec", "fleet", "spoke")
}
