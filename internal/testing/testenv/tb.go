package testenv

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// TB is the part of testing.TB that this package uses.
type TB interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// suiteTB is the TB of what runs before and after the tests.
type suiteTB struct {
	failed   atomic.Bool
	cleanups []func()
}

func (*suiteTB) Helper()            {}
func (*suiteTB) Name() string       { return "suite" }
func (s *suiteTB) Failed() bool     { return s.failed.Load() }
func (s *suiteTB) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (*suiteTB) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (s *suiteTB) Errorf(format string, args ...any) {
	s.Logf(format, args...)
	s.failed.Store(true)
}

func (s *suiteTB) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// run gives f a goroutine of its own for Fatalf to end.
func (*suiteTB) run(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (s *suiteTB) cleanUp() {
	for _, f := range slices.Backward(s.cleanups) {
		s.run(f)
	}
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

var (
	namesGiven atomic.Int64
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
)

// Name returns a new DNS label that starts like the test's name, and is at most 26 characters long.
func Name(t TB) string {
	stem := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	stem = cmp.Or(strings.TrimLeft(stem, "-0123456789"), "test")
	return fmt.Sprintf("%.20s-%d", stem, namesGiven.Add(1))
}
