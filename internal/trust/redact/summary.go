package redact

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// summarized is an error that comes with a second text.
type summarized struct {
	error
	summary string
}

func (s *summarized) Unwrap() error { return s.error }

// Summarize returns err, with the words that Error shows in its place. They say where and what kind of
// failure, and Error adds that the rest is left out. What later wraps the error must quote no value.
func Summarize(err error, summary string) error {
	if err == nil {
		return nil
	}
	return &summarized{err, strings.TrimPrefix(summary+": "+Placeholder, ": ")}
}

// Safe returns err, and vouches that it quotes no value.
func Safe(err error) error {
	if err == nil {
		return nil
	}
	return &summarized{err, err.Error()}
}

// Guard returns err with a summary, if only an empty one, so that what wraps it is shown.
func Guard(err error) error {
	if _, has := errors.AsType[*summarized](err); has {
		return err
	}
	return Summarize(err, "")
}

// withheld has another text than its cause, for errors.Is and errors.As to see through.
type withheld struct {
	text  string
	cause error
}

func (w *withheld) Error() string { return w.text }
func (w *withheld) Unwrap() error { return w.cause }

// Error returns an error that may quote a secret, with only what is known to be safe left of its text.
func Error(err error) error {
	if err == nil {
		return nil
	}
	s, has := errors.AsType[*summarized](err)
	if !has {
		return &withheld{Placeholder, err}
	}
	where, _, found := strings.Cut(err.Error(), s.Error())
	if !found {
		where = ""
	}
	return &withheld{where + s.summary, err}
}

// Refusal is Error for a failed write of a resource that holds a secret. An error that is not an API
// server's answer has not seen the resource, and stays as it is.
func Refusal(err error) error {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	return &withheld{refusalOf(answer.ErrStatus), err}
}

// safeParts find, at the start of an API server's message, who refused or which field. The rest is
// free text.
var safeParts = []*regexp.Regexp{
	regexp.MustCompile(`^(?:Internal error occurred: )?((?:admission|failed calling) webhook "[\w.-]+"(?: denied the request)?)`),
	regexp.MustCompile(`^[\w.-]+(?: "[^"]*")? is forbidden: (User "[^"]*" cannot \w+ resource "[^"]*"|exceeded quota: [\w.-]+|violates PodSecurity "[\w:.]+"|ValidatingAdmissionPolicy '[\w.-]+')`),
	regexp.MustCompile(`^failed to create typed patch object \([^)]*\): (?:errors:\s+)?(\.[\w./-]+(?:\[.*?\][\w./-]*)*: (?:expected \w+|field not declared in schema|duplicate entries))`),
	regexp.MustCompile(`^(namespaces "[\w-]+" not found)$`),
}

const maxCauses = 5

func refusalOf(status metav1.Status) string {
	var faults []string
	for _, cause := range cmp.Or(status.Details, &metav1.StatusDetails{}).Causes {
		if cause.Field != "" && cause.Type != "" {
			faults = append(faults, FieldPath(cause.Field)+": "+Reason(string(cause.Type)))
		}
	}
	faults = slices.Compact(faults)
	for _, part := range safeParts {
		if found := part.FindStringSubmatch(status.Message); found != nil {
			faults = []string{FieldPath(found[1])}
		}
	}
	what := cmp.Or(strings.Join(faults[:min(len(faults), maxCauses)], ", "), Reason(string(status.Reason)), http.StatusText(int(status.Code)))
	return what + ": " + Placeholder
}
