package converge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const (
	maxMessage = 1500
	maxListed  = 5
)

// refusal is a write that did not happen.
type refusal struct {
	reason  Reason
	message string
	// limit is the longest wait before another try. With none, only a change of the resource brings one.
	limit time.Duration
	// passing is true if the next try may well succeed.
	passing bool
}

func (r refusal) Error() string { return r.message }

func refusalOf(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	return refusal{reason: ApplyFailed, message: explain(err), limit: time.Second, passing: true}
}

// refuse classifies the failure of a write.
func (p *pass) refuse(reason Reason, action string, ref cluster.Ref, err error) error {
	status := statusOf(err)
	if p.plan.Withheld {
		err = redact.Refusal(ref.Kind.Name, err)
	}
	r := refusal{reason: reason, message: failed(action, ref, err).Error(), limit: refusedRetry}
	switch code := status.Code; {
	case ref.Namespace != "" && (apierrors.IsNotFound(err) && status.Details.Kind == namespaces.Resource ||
		apierrors.HasStatusCause(err, "NamespaceTerminating")):
		r.reason, r.limit = WaitingForNamespace, blindRetry
		r.message = fmt.Sprintf("%s waits for its namespace: %s", ref, status.Message)
	case apierrors.IsNotFound(err) && status.Details.Name == "":
		return &readError{err} // The kind has gone.
	case apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
		r.limit = slowRetry
	case code == http.StatusInternalServerError:
		// So say both a webhook that is down and a manifest that does not fit the schema.
		r.passing = true
	case code == 0 || code == http.StatusTooManyRequests || code > http.StatusInternalServerError:
		r.limit, r.passing = brokenRetry, true
		if reason == ApplyRefused {
			r.reason = ApplyFailed
		}
	}
	return r
}

// readError is a read that failed in the course of a write.
type readError struct{ error }

func (r *readError) Unwrap() error { return r.error }

func unreadable(err error) bool {
	_, ok := errors.AsType[*readError](err)
	return ok
}

// statusOf returns the server's answer, with code 0 if there was none. Its details are never nil.
func statusOf(err error) metav1.Status {
	var status metav1.Status
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = answer.ErrStatus
	}
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	return status
}

func answered(err error) bool { return statusOf(err).Code != 0 }

// outdated reports whether a write failed because the resource is not as it was seen.
func outdated(err error) bool {
	status := statusOf(err)
	if apierrors.IsNotFound(err) {
		return status.Details.Name != "" && (status.Details.Kind != namespaces.Resource || status.Details.Group != "")
	}
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		slices.ContainsFunc(status.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}

// conflict is a field that an apply would have to take from another manager.
type conflict struct{ manager, field string }

func conflictsIn(err error) []conflict {
	var conflicts []conflict
	for _, c := range statusOf(err).Details.Causes {
		if c.Type == metav1.CauseTypeFieldManagerConflict {
			// The manager is only given in the message: conflict with "name" using v1.
			quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(c.Message, "conflict with "))
			manager, _ := strconv.Unquote(quoted)
			conflicts = append(conflicts, conflict{manager, strings.TrimPrefix(c.Field, ".")})
		}
	}
	return conflicts
}

// immutablePhrases are how Kubernetes, and validation rules after its fashion, say that a field
// cannot change. A status has no code for it.
var immutablePhrases = []string{
	"immutable", "may not change", "may not be changed", "cannot change", "cannot be changed", "can not be changed",
	"updates to statefulset spec",
}

// immutableIn returns the immutable fields that a write would have changed, unless it had other
// faults too, which a new resource would have as well.
func immutableIn(err error) []string {
	if !apierrors.IsInvalid(err) {
		return nil
	}
	var fields []string
	for _, c := range statusOf(err).Details.Causes {
		// The message quotes the refused value first, and that is the user's text.
		verdict := strings.ToLower(c.Message[strings.LastIndexAny(c.Message, "}")+1:])
		if _, after, quoted := strings.Cut(verdict, `": `); quoted && strings.HasPrefix(verdict, "invalid value") {
			verdict = after
		}
		if !slices.ContainsFunc(immutablePhrases, func(phrase string) bool { return strings.Contains(verdict, phrase) }) {
			return nil
		}
		fields = append(fields, c.Field)
	}
	return fields
}

// requestError is a failed request, in words that stay the same from one attempt to the next.
type requestError struct {
	what  string
	cause error
}

func (r *requestError) Error() string { return r.what + ": " + explain(r.cause) }

func (r *requestError) Unwrap() error { return r.cause }

func failed(action string, of fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}
	return &requestError{action + " " + of.String(), err}
}

// explain leaves out of a network error the URL and the ports, which differ every time.
func explain(err error) string {
	if r, ok := errors.AsType[*requestError](err); ok {
		return r.Error()
	}
	if l, ok := errors.AsType[*lostSight](err); ok {
		return l.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return "the cluster does not answer"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err.Error()
	}
	return err.Error()
}

// some lists a few of the names, in order.
func some(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// shorten cuts out the middle, since a server's verdict follows the value that it quotes.
func shorten(text string, limit int) string {
	const gap = " ... "
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
