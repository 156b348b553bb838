package subprocess

import (
	"context"
	"errors"
	"sync"
	"time"
)

var (
	fullLimits = limits{maxMemoryBytes * raceFactor, maxCPUTime * raceFactor}
	// smallLimits is enough for most jobs.
	smallLimits = limits{48 << 20 * raceFactor, time.Second * raceFactor}

	processes = newScheduler()
)

// scheduler bounds the memory of all children together, and keeps tenants out of each other's way.
//
// A tenant runs one job at a time and there are two full places, so no tenant alone can delay
// another. While both are taken, jobs try a third place with small limits, and only those that need
// more wait. Each queue is served in order of arrival, and has at most one job of a tenant.
type scheduler struct {
	full, small chan struct{}

	mu      sync.Mutex
	tenants map[string]*tenant
}

type tenant struct {
	running chan struct{}
	jobs    int // running or waiting
}

func newScheduler() *scheduler {
	return &scheduler{full: make(chan struct{}, 2), small: make(chan struct{}, 1), tenants: map[string]*tenant{}}
}

// schedule calls run when there is a place for it, and once more if that place proves too small.
func (t *scheduler) schedule(ctx context.Context, name string, run func(limits) error) error {
	in := func(place chan struct{}, l limits) error {
		defer func() { <-place }()
		return run(l)
	}
	own := t.join(name)
	defer t.leave(name)
	select {
	case own.running <- struct{}{}:
		defer func() { <-own.running }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case t.full <- struct{}{}:
		return in(t.full, fullLimits)
	default:
	}
	for untried := t.small; ; untried = nil {
		select {
		case t.full <- struct{}{}:
			return in(t.full, fullLimits)
		case untried <- struct{}{}:
			if err := in(t.small, smallLimits); !errors.Is(err, ErrLimit) && !errors.Is(err, ErrCutShort) {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (t *scheduler) join(name string) *tenant {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tenants[name] == nil {
		t.tenants[name] = &tenant{running: make(chan struct{}, 1)}
	}
	t.tenants[name].jobs++
	return t.tenants[name]
}

func (t *scheduler) leave(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tenants[name].jobs--; t.tenants[name].jobs == 0 {
		delete(t.tenants, name)
	}
}
