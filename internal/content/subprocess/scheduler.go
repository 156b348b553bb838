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

// A scheduler bounds the memory of all children together, and keeps one tenant from delaying the others.
//
// A tenant runs one job at a time, and there are two slots with the full limits, so no tenant alone can delay
// another. While both are taken, jobs try a third slot with small limits, and only those that need more have to
// wait. Each queue is served in order of arrival, and has at most one job of each tenant.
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

// schedule calls run once a slot is free. If that was the small slot and the job did not fit, it calls run again in
// a full slot.
func (s *scheduler) schedule(ctx context.Context, name string, run func(limits) error) error {
	in := func(slot chan struct{}, l limits) error {
		defer func() { <-slot }()
		return run(l)
	}
	own := s.join(name)
	defer s.leave(name)
	select {
	case own.running <- struct{}{}:
		defer func() { <-own.running }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case s.full <- struct{}{}:
		return in(s.full, fullLimits)
	default:
	}
	for untried := s.small; ; untried = nil {
		select {
		case s.full <- struct{}{}:
			return in(s.full, fullLimits)
		case untried <- struct{}{}:
			if err := in(s.small, smallLimits); !errors.Is(err, ErrLimit) && !errors.Is(err, ErrCutShort) {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *scheduler) join(name string) *tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenants[name] == nil {
		s.tenants[name] = &tenant{running: make(chan struct{}, 1)}
	}
	s.tenants[name].jobs++
	return s.tenants[name]
}

func (s *scheduler) leave(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenants[name].jobs--; s.tenants[name].jobs == 0 {
		delete(s.tenants, name)
	}
}
