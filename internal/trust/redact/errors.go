package redact

import (
	"errors"
	"strings"
)

// summarizedError is an error that comes with a second text.
type summarizedError struct {
	error
	summary string
}

func (s *summarizedError) Unwrap() error { return s.error }

// Summarize returns err, with the words that Error shows in its place. They say where and what kind of
// failure, and Error adds that the rest is left out. What later wraps the error must quote no value.
func Summarize(err error, summary string) error {
	if err == nil {
		return nil
	}
	return &summarizedError{err, strings.TrimPrefix(summary+": "+Placeholder, ": ")}
}

// Safe returns err, and vouches that it quotes no value.
func Safe(err error) error {
	if err == nil {
		return nil
	}
	return &summarizedError{err, err.Error()}
}

// Guard returns err with a summary, if only an empty one, so that what wraps it is shown.
func Guard(err error) error {
	if _, has := errors.AsType[*summarizedError](err); has {
		return err
	}
	return Summarize(err, "")
}

// redactedError has another text than its cause, for errors.Is and errors.As to see through.
type redactedError struct {
	text  string
	cause error
}

func (w *redactedError) Error() string { return w.text }
func (w *redactedError) Unwrap() error { return w.cause }

// Error returns an error that may quote a secret, with only what is known to be safe left of its text.
func Error(err error) error {
	if err == nil {
		return nil
	}
	s, has := errors.AsType[*summarizedError](err)
	if !has {
		return &redactedError{Placeholder, err}
	}
	return &redactedError{wrapperPrefix(err, s) + s.summary, err}
}

// wrapperPrefix returns what the errors around cause have put before its message, such as `step "a": `.
// It cuts the message, because fmt.Errorf keeps that part in no other form.
func wrapperPrefix(err, cause error) string {
	if prefix, _, found := strings.Cut(err.Error(), cause.Error()); found {
		return prefix
	}
	return ""
}
