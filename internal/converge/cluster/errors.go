package cluster

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StatusOf returns the server's answer in err, with code 0 if there was none. Its details are never nil.
func StatusOf(err error) metav1.Status {
	var status metav1.Status
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = answer.ErrStatus
	}
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	return status
}

// Answered reports whether err came from the server, and not from the way there.
func Answered(err error) bool { return StatusOf(err).Code != 0 }

// Denied reports whether the server will go on refusing a read until someone changes its set-up.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)
}

// Outdated reports whether a write failed because the resource is no longer as it was read.
func Outdated(err error) bool {
	details := StatusOf(err).Details
	if apierrors.IsNotFound(err) {
		return details.Name != "" && (details.Kind != Namespaces.Resource || details.Group != "")
	}
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		slices.ContainsFunc(details.Causes, func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}

// Conflict is a field that an apply would have to take from another manager.
type Conflict struct{ Manager, Field string }

// Conflicts returns the conflicts for which an apply was refused.
func Conflicts(err error) []Conflict {
	var conflicts []Conflict
	for _, c := range StatusOf(err).Details.Causes {
		if c.Type == metav1.CauseTypeFieldManagerConflict {
			// The server gives the manager only in the message: conflict with "name" using v1.
			quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(c.Message, "conflict with "))
			manager, _ := strconv.Unquote(quoted)
			conflicts = append(conflicts, Conflict{manager, strings.TrimPrefix(c.Field, ".")})
		}
	}
	return conflicts
}

// FromWebhook reports whether an admission webhook refused the request. Only the message tells.
func FromWebhook(err error) bool {
	return strings.HasPrefix(StatusOf(err).Message, "admission webhook")
}

// immutablePhrases are how Kubernetes, and validation rules in its style, say that a field cannot
// change. A status has no code or cause type for that.
var immutablePhrases = []string{
	"immutable", "may not change", "may not be changed", "cannot change", "cannot be changed", "can not be changed",
	"updates to statefulset spec",
}

// ImmutableFields returns the immutable fields that a refused write would have changed. It returns none
// if the write had other faults too, since a recreated resource would have those as well.
func ImmutableFields(err error) []string {
	if !apierrors.IsInvalid(err) {
		return nil
	}
	var fields []string
	for _, c := range StatusOf(err).Details.Causes {
		// The message starts with the refused value, which is the user's text and must not be matched.
		complaint := strings.ToLower(c.Message[strings.LastIndexAny(c.Message, "}")+1:])
		if _, after, quoted := strings.Cut(complaint, `": `); quoted && strings.HasPrefix(complaint, "invalid value") {
			complaint = after
		}
		if !slices.ContainsFunc(immutablePhrases, func(phrase string) bool { return strings.Contains(complaint, phrase) }) {
			return nil
		}
		fields = append(fields, c.Field)
	}
	return fields
}
