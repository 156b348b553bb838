package redact

import (
	"errors"
	"strings"
)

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
