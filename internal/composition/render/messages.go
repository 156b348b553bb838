package render

import (
	"fmt"
	"slices"
	"strings"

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
