package composite

import (
	"cmp"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// errStale says that the cache is behind. Like any conflict, it is retried and not reported.
var errStale error = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("the cache is behind"))

// stalledf returns an error that only a change can mend.
func stalledf(format string, args ...any) error {
	return blocked.Stalledf(keys.ReasonReconcileError, format, args...)
}

// waitSilently returns a wait that is expected to be too short to be worth a change of status.
func waitSilently(recheck time.Duration, why error) error {
	return &blocked.Error{Reason: keys.ReasonWaiting, RecheckAfter: recheck, Silent: true, Err: why}
}

func hasReason(err error, reason string) bool {
	b := blocked.As(err)
	return b != nil && b.Reason == reason
}

// A severity says what an error asks of the controller. Greater ones take precedence.
type severity int

const (
	succeeded  severity = iota
	waiting             // a watch or a timer will end it
	stalled             // only a change can mend it
	failed              // try again, with back-off
	conflicted          // another writer was first: try again, and report nothing
)

func severityOf(err error) severity {
	switch {
	case err == nil:
		return succeeded
	case apierrors.IsConflict(err):
		return conflicted
	case blocked.IsWaiting(err):
		return waiting
	case blocked.IsStalled(err):
		return stalled
	}
	return failed
}

// mostSevere returns the first of the errors with the greatest severity.
func mostSevere(errs ...error) error {
	return slices.MaxFunc(errs, func(a, b error) int { return cmp.Compare(severityOf(a), severityOf(b)) })
}

func ignoreNotServed(err error) error {
	if errors.Is(err, watched.ErrNotServed) {
		return nil
	}
	return err
}
