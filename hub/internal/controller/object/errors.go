package object

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge"
)

const reasonTooLarge = "TooLarge"

var (
	errTooLarge    = blocked.Stalledf(reasonTooLarge, "the Object leaves no room for its status within the limit of the hub's etcd, 1.5 MiB by default: make its manifest smaller")
	errNotReported = blocked.Waitingf("waiting for a referenced Object's spoke to report a value that its status leaves out")
)

func invalidf(format string, args ...any) error {
	return blocked.Stalledf(string(converge.InvalidDesired), format, args...)
}

// isBlocked reports whether err ends with a change that wakes the Object, and so needs no retry.
func isBlocked(err error) bool { return err != nil && reasonOf(err) != keys.ReasonReconcileError }

// reasonOf returns the reason under which the condition Synced reports an error.
func reasonOf(err error) string {
	if b := blocked.As(err); b != nil {
		return b.Reason
	}
	if errors.Is(err, watched.ErrNotServed) {
		return keys.ReasonWaiting
	}
	return keys.ReasonReconcileError
}

// typeSizeError turns etcd's refusals of a large write into RequestEntityTooLarge. The API server passes
// them on as text, with no code of their own.
func typeSizeError(err error) error {
	if err != nil && (strings.Contains(err.Error(), "etcdserver: request is too large") || strings.Contains(err.Error(), "message larger than max")) {
		return apierrors.NewRequestEntityTooLargeError(err.Error())
	}
	return err
}
