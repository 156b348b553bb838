// Package redact decides what may be shown of a secret value, and of whatever was made from one.
//
// A value that was copied as it is can be searched for. Secrets (secrets.go) hides such values in messages and
// resources, and Copies (copies.go) also finds them in common encodings.
//
// A value that a template has worked on cannot be searched for. Instead the computation runs again with its secrets
// scrambled (scramble.go), and what differs is secret. Tracer (tracer.go) does this for a render, and HideInDiff
// (diff.go) for a diff. A resource from such a render is withheld: an annotation lists its secret paths, and none
// of its values are shown (withhold.go).
//
// Errors show only what is known to be safe. Axle's own errors say so with Safe or Summarize. Those of libraries
// and API servers are cut down to known phrases (phrases.go, apiserver.go).
package redact

import (
	"errors"
	"strings"

	"github.com/axle-hub/axle/apis/field"
)

// Placeholder stands where a secret value was.
const Placeholder = "(redacted)"

// minSearchLength is the shortest value that is searched for anywhere in a text. A shorter one occurs inside other
// words by chance, and is hidden only where it stands alone.
const minSearchLength = 6

// identityFields are the fields by which a resource is found and ordered. They are never hidden.
var identityFields = field.Patterns{
	{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "uid"},
	{"metadata", "resourceVersion"}, {"metadata", "creationTimestamp"},
}

// Blank replaces each value that paths select with Placeholder, in place.
func Blank(resource map[string]any, paths field.Patterns) {
	if len(paths) == 0 {
		return
	}
	field.Rewrite(resource, func(at field.Path, value any) any {
		if paths.Cover(at) && !identityFields.Cover(at) {
			return Placeholder
		}
		return value
	})
}

// A summarizedError is an error with a second message that is safe to show.
type summarizedError struct {
	error
	summary string
}

func (s *summarizedError) Unwrap() error { return s.error }

// Summarize attaches a summary to err: where it happened and what kind of failure it is. Error shows the summary in
// place of the message, followed by Placeholder. Whatever wraps the result must quote no value, since it is shown
// too.
func Summarize(err error, summary string) error {
	if err == nil {
		return nil
	}
	return &summarizedError{err, strings.TrimPrefix(summary+": "+Placeholder, ": ")}
}

// Safe declares that the message of err quotes no value, so that Error shows all of it.
func Safe(err error) error {
	if err == nil {
		return nil
	}
	return &summarizedError{err, err.Error()}
}

// EnsureSummary attaches an empty summary to err unless it has one. Error then hides the message of err,
// but still shows what wraps it.
func EnsureSummary(err error) error {
	if _, has := errors.AsType[*summarizedError](err); has {
		return err
	}
	return Summarize(err, "")
}

// A redactedError replaces the message of its cause, which errors.Is and errors.As can still reach.
type redactedError struct {
	text  string
	cause error
}

func (w *redactedError) Error() string { return w.text }
func (w *redactedError) Unwrap() error { return w.cause }

// Error returns err with only the safe part of its message: the summary or safe message in it, and the prefixes
// that were put before that. Without a summary, the message is Placeholder.
func Error(err error) error {
	if err == nil {
		return nil
	}
	s, has := errors.AsType[*summarizedError](err)
	if !has {
		return &redactedError{Placeholder, err}
	}
	// The prefixes, such as `step "a": `, are cut from the message, because fmt.Errorf keeps them in no other form.
	prefix, _, found := strings.Cut(err.Error(), s.Error())
	if !found {
		prefix = ""
	}
	return &redactedError{prefix + s.summary, err}
}
