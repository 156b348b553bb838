package render

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// maxMessageBytes bounds a message, since messages end up in conditions and Events.
const maxMessageBytes = 2048

// shorten cuts the middle out of a long message, and replaces invalid UTF-8. The start of a message says where it
// happened, and the end says what happened.
func shorten(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes/2] + " … " + message[len(message)-maxMessageBytes/2:]
	}
	return strings.ToValidUTF8(message, "?")
}

type shortenedError struct{ error }

func (e shortenedError) Error() string { return shorten(e.error.Error()) }
func (e shortenedError) Unwrap() error { return e.error }

func (p *Program) messagePrefix() string { return fmt.Sprintf("Composition %q: ", p.name) }

func (p *Program) wrapError(err error) error { return fmt.Errorf("%s%w", p.messagePrefix(), err) }

// redactIfSecret returns message unchanged if the run with scrambled secrets gave the very same text, which then
// cannot depend on a secret. Otherwise it returns only what is known to be safe. The text itself is compared
// because the text is what would be shown.
func (t *trace) redactIfSecret(message error, others ...error) error {
	if !t.tracer.Found() || slices.ContainsFunc(others, func(other error) bool { return other != nil && other.Error() == message.Error() }) {
		return message
	}
	return redact.Error(message)
}

func (t *trace) warnings() (texts []string) {
	var others []error
	if t.scrambled != nil {
		others = t.scrambled.Warnings
	}
	for _, warning := range t.state.Warnings {
		texts = append(texts, t.redactIfSecret(warning, others...).Error())
	}
	for _, path := range t.secretFields {
		if last := len(path) - 1; t.keyIsSecret(path) {
			path = append(path[:last:last], redact.Placeholder)
		}
		texts = append(texts, fmt.Sprintf("%s of the composite was left out, as it may hold a secret value; publish such a value as a connection detail", path))
	}
	return texts
}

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
