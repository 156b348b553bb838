package render

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// customConditions returns the conditions that steps set on the composite, without those that only the hub may set.
// Of two with the same type, the later wins.
func customConditions(s *step.State) []Condition {
	var written []Condition
	for _, item := range value.At[[]any](s.Composite.Object, "status", "conditions") {
		c, _ := item.(map[string]any)
		written = append(written, Condition{
			Type: value.At[string](c, "type"), Status: metav1.ConditionStatus(value.At[string](c, "status")),
			Reason: value.At[string](c, "reason"), Message: value.At[string](c, "message"),
		})
	}
	var conditions []Condition
	index := map[string]int{}
	for _, c := range append(written, s.Conditions...) {
		if c.Status != metav1.ConditionTrue && c.Status != metav1.ConditionFalse {
			c.Status = metav1.ConditionUnknown
		}
		if i, seen := index[c.Type]; seen {
			conditions[i] = c
		} else if c.Type != "" && !step.IsReservedCondition(c.Type) {
			index[c.Type] = len(conditions)
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// conditions returns the custom conditions, with each reason and message that depends on a secret redacted.
func (t *trace) conditions() (conditions []Condition) {
	for _, c := range customConditions(t.state) {
		secret := t.secretPathsUnder(partConditions, c.Type)
		if secret.Cover(nil) {
			continue // The condition's type depends on a secret.
		}
		if secret.Cover(fields.Path{"reason"}) {
			c.Reason = "Redacted"
		}
		if c.Message = shorten(c.Message); secret.Cover(fields.Path{"message"}) {
			c.Message = redact.Placeholder
		}
		conditions = append(conditions, c)
	}
	return conditions
}
