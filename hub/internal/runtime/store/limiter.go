package store

import (
	"cmp"
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/lanes"
)

const (
	// concurrentWrites keeps a busy API server's watches current. The server feeds each kind's watch from one
	// goroutine. Many concurrent writes starve that, and then every change waits behind the burst.
	concurrentWrites = 6
	// slowWrite is when a write stops counting against the limit. Such a write waits for a webhook or the
	// network, and does not load the server.
	slowWrite = 100 * time.Millisecond
)

// A limiter lets a few writes through at a time. Lanes take turns.
type limiter struct {
	limit     int
	slowAfter time.Duration

	mu       sync.Mutex
	inFlight int
	waiting  lanes.Queue[chan struct{}]
}

// laneOf returns the namespace of the claim that a resource is or descends from.
func laneOf(o metav1.Object) string {
	return cmp.Or(o.GetLabels()[keys.LabelClaimNamespace], o.GetNamespace())
}

// acquire waits for a place, and returns the function that gives it up.
func (l *limiter) acquire(ctx context.Context, lane string) (release func(), err error) {
	admitted := l.enqueue(lane)
	select {
	case <-admitted:
	case <-ctx.Done():
		go func() { <-admitted; l.admitNext() }()
		return nil, ctx.Err()
	}
	timer := time.AfterFunc(l.slowAfter, l.admitNext)
	return func() {
		if timer.Stop() {
			l.admitNext()
		}
	}, nil
}

func (l *limiter) enqueue(lane string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	admitted := make(chan struct{})
	if l.inFlight < l.limit {
		l.inFlight++
		close(admitted)
		return admitted
	}
	l.waiting.Push(lane, admitted)
	return admitted
}

// admitNext hands a place to the next waiter.
func (l *limiter) admitNext() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == 0 {
		l.inFlight--
		return
	}
	close(l.waiting.Pop())
}
