package converge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// errChanged says that the resource has been read or written anew, so that what to do has to be decided
// again. Its text is shown only when the attempts run out.
var errChanged = errors.New("the resource keeps changing")

// refusal is a write that did not happen. It becomes the report's Problem, and is retried by a writeRetry.
// Unlike a blocked reconcile on the hub it keeps being tried, since no watch tells when a cluster relents.
type refusal struct {
	reason  Reason
	message string
	// limit is the longest wait before another try. With none, only a change of the resource brings one.
	limit time.Duration
	// transient is true if the next try may well succeed.
	transient bool
	// namespace is the one that the write waits for, if the reason is WaitingForNamespace.
	namespace string
}

func (r refusal) Error() string { return r.message }

// asRefusal returns the refusal in err, or else a transient one.
func asRefusal(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	return refusal{reason: ApplyFailed, message: explain(err), limit: time.Second, transient: true}
}

// classifyWriteError turns the failure of a write into a refusal with the given reason or a more exact
// one. If the kind has gone, it returns a readError instead.
func classifyWriteError(s *spec, reason Reason, action string, ref cluster.Ref, err error) error {
	status := cluster.StatusOf(err)
	if s.Withheld {
		err = redact.Refusal(ref.Kind.Name, err)
	}
	r := refusal{reason: reason, message: failed(action, ref, err).Error(), limit: refusedRetry}
	switch code := status.Code; {
	case ref.Namespace != "" && (apierrors.IsNotFound(err) && status.Details.Kind == cluster.Namespaces.Resource ||
		apierrors.HasStatusCause(err, "NamespaceTerminating")):
		r.reason, r.limit, r.namespace = WaitingForNamespace, unwatchedRetry, ref.Namespace
		r.message = fmt.Sprintf("%s waits for its namespace: %s", ref, status.Message)
	case apierrors.IsNotFound(err) && status.Details.Name == "":
		return readError{err}
	case apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
		r.limit = slowRetry
	case code == http.StatusInternalServerError:
		// The server answers 500 both for a webhook that is down and for a manifest that does not fit the schema.
		r.transient = true
	case code == 0 || code == http.StatusTooManyRequests || code > http.StatusInternalServerError:
		r.limit, r.transient = brokenRetry, true
		if reason == ApplyRefused {
			r.reason = ApplyFailed
		}
	}
	return r
}

// readError is a read that failed in the course of a write. It is retried and reported as a read.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// watchError is a watch that is refused, or has been broken for longer than Options.Grace.
type watchError struct{ error }

func (e watchError) Unwrap() error { return e.error }

// requestError is a failed request, in words that stay the same from one attempt to the next.
type requestError struct {
	what  string
	cause error
}

func (e *requestError) Error() string { return e.what + ": " + explain(e.cause) }

func (e *requestError) Unwrap() error { return e.cause }

// failed wraps err, unless it is nil, with the action and what that was done to.
func failed(action string, of fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}
	return &requestError{action + " " + of.String(), err}
}

// explain returns the text of an error without a network error's URL and ports, which differ every time.
func explain(err error) string {
	if r, ok := errors.AsType[*requestError](err); ok {
		return r.Error()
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

const (
	maxMessage = 1500
	maxListed  = 5
)

// textsOf returns the text of each item.
func textsOf[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// listSome lists the first few of the names, sorted, and counts the rest.
func listSome(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// listHolders names other holders in a message. A mark does not record a holder's kind, and so far each
// is an Object.
func listHolders(holders []string) string { return "Object " + listSome(holders) }

// shorten cuts out the middle of a long text, since a server's complaint follows the value that it quotes.
func shorten(text string, limit int) string {
	const gap = " ... "
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
