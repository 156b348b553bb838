package testenv

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

const defaultTimeout = time.Minute

// Timeout is how long a wait lasts: a minute, or AXLE_TEST_TIMEOUT.
func Timeout() time.Duration { return timeout() }

var timeout = sync.OnceValue(func() time.Duration {
	text := os.Getenv("AXLE_TEST_TIMEOUT")
	if text == "" {
		return defaultTimeout
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		panic(fmt.Sprintf("AXLE_TEST_TIMEOUT: %v", err))
	}
	return d
})

// Expect returns an error with the message unless ok.
func Expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Eventually calls check until it returns nil, or fails the test with its last error.
func Eventually(t TB, check func() error) {
	t.Helper()
	dependOnSources()
	deadline := time.Now().Add(Timeout())
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 300*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Timeout(), err)
		}
		time.Sleep(pause)
	}
}

// Wait returns the resource once it exists and check returns nil.
func (a *API) Wait(t TB, ref Ref, check func(Resource) error) (r Resource) {
	t.Helper()
	Eventually(t, func() (err error) {
		if r, err = a.TryGet(ref); err != nil {
			return err
		}
		if err := check(r); err != nil {
			return &stateError{cluster: a.cluster, last: r, err: err}
		}
		return nil
	})
	return r
}

// stateError puts off printing the resource until a wait has failed.
type stateError struct {
	cluster string
	last    Resource
	err     error
}

func (e *stateError) Error() string {
	return fmt.Sprintf("%s on %s: %v\n%s", e.last.Ref(), e.cluster, e.err, clip(e.last.String()))
}

// WaitExists returns the resource once it exists.
func (a *API) WaitExists(t TB, ref Ref) Resource {
	t.Helper()
	return a.Wait(t, ref, func(Resource) error { return nil })
}

// WaitField waits until the value at path prints as want does. An absent field prints as "".
func (a *API) WaitField(t TB, ref Ref, path string, want any) Resource {
	t.Helper()
	return a.Wait(t, ref, func(r Resource) error {
		return Expect(r.Str(path) == fmt.Sprint(want), "%s is %q, want %q", path, r.Str(path), fmt.Sprint(want))
	})
}

// WaitCondition waits until a condition has the status ("True", "False" or "Unknown"), and each of
// words is in its reason or message. A condition that observed an older generation does not count.
func (a *API) WaitCondition(t TB, ref Ref, conditionType, status string, words ...string) Resource {
	t.Helper()
	return a.Wait(t, ref, func(r Resource) error {
		got := r.Condition(conditionType)
		said := got.Reason + ": " + got.Message
		if string(got.Status) != status {
			return fmt.Errorf("%s is %q (%s), want %s", conditionType, got.Status, said, status)
		}
		if got.ObservedGeneration != 0 && got.ObservedGeneration != r.GetGeneration() {
			return fmt.Errorf("%s observed generation %d, want %d", conditionType, got.ObservedGeneration, r.GetGeneration())
		}
		for _, word := range words {
			if !strings.Contains(said, word) {
				return fmt.Errorf("%s says %q, want %q in it", conditionType, said, word)
			}
		}
		return nil
	})
}

// WaitGone waits until the resource does not exist.
func (a *API) WaitGone(t TB, ref Ref) {
	t.Helper()
	Eventually(t, func() error {
		r, err := a.TryGet(ref)
		switch {
		case err == nil:
			return &stateError{cluster: a.cluster, last: r, err: errors.New("it still exists")}
		case isAbsent(err):
			return nil
		}
		return err
	})
}

func isAbsent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
