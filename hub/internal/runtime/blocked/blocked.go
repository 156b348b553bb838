// Package blocked holds the error for a reconcile that a retry cannot help. A waiting one ends by
// itself, when a watch or a timer fires. A stalled one ends when someone changes something. Either is
// reported in the status and not returned to the controller, which would retry it with back-off.
package blocked

import (
	"errors"
	"fmt"
	"time"

	"github.com/axle-hub/axle/apis/keys"
)

// An Error says why a reconcile cannot go on.
type Error struct {
	// Stalled is false for a wait.
	Stalled bool
	// Reason is the reason of the condition that reports the error.
	Reason string
	// RecheckAfter is when to reconcile again, if no watch will tell.
	RecheckAfter time.Duration
	// Silent leaves the status as it is meanwhile.
	Silent bool
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Waitingf returns a wait that a watch will end.
func Waitingf(format string, args ...any) error { return WaitingUpTo(0, format, args...) }

// WaitingUpTo returns a wait after which the resource is reconciled again, if nothing wakes it sooner.
func WaitingUpTo(recheck time.Duration, format string, args ...any) error {
	return &Error{Reason: keys.ReasonWaiting, RecheckAfter: recheck, Err: fmt.Errorf(format, args...)}
}

// Stalledf returns an error that only a change can mend.
func Stalledf(reason, format string, args ...any) error {
	return &Error{Stalled: true, Reason: reason, Err: fmt.Errorf(format, args...)}
}

// As returns the outermost Error in err's chain, or nil.
func As(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}

// IsWaiting reports whether err will end by itself.
func IsWaiting(err error) bool { return As(err) != nil && !As(err).Stalled }

// IsStalled reports whether only a change can mend err.
func IsStalled(err error) bool { return As(err) != nil && As(err).Stalled }
