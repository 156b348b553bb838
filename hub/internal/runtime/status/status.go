// Package status reads and writes conditions, so that an unchanged world gives an unchanged status.
package status

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/keys"
)

// maxMessage keeps a status small, whatever a server or a template says.
const maxMessage = 4096

// Reasons of the condition Drifted.
const (
	ReasonDrifted = "Drifted"
	ReasonInSync  = "InSync"
)

// New returns a condition for Set.
func New(conditionType string, value metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: value, Reason: reason, Message: message}
}

// Set puts a condition in the list and reports whether that changed it. The transition time moves
// only when the condition's status does.
func Set(conditions *[]metav1.Condition, c metav1.Condition) bool {
	if len(c.Message) > maxMessage {
		c.Message = strings.ToValidUTF8(c.Message[:maxMessage], "") + "…"
	}
	if c.LastTransitionTime.IsZero() {
		c.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	return meta.SetStatusCondition(conditions, c)
}

// Of turns a truth value into a condition's status.
func Of(b bool) metav1.ConditionStatus {
	if b {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// Conditions returns status.conditions of any resource, less those that are not conditions.
func Conditions(u *unstructured.Unstructured) []metav1.Condition {
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "conditions")
	list, _ := field.([]any)
	var conditions []metav1.Condition
	for _, entry := range list {
		var c metav1.Condition
		if m, ok := entry.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(m, &c) == nil {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// Unsupported returns the condition that names fields which have no effect. ok is false if there are none.
func Unsupported(fields ...string) (c metav1.Condition, ok bool) {
	return New(keys.UnsupportedFields, metav1.ConditionTrue, "NoEffect", "these fields have no effect: "+strings.Join(fields, ", ")), len(fields) > 0
}

// Unknown is how Unsupported lists a field that was left out of a write.
func Unknown(path string) string { return path + " (not in the schema)" }
