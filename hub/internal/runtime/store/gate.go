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
	// writesAtOnce keeps a busy API server's watches current. It feeds each kind's watch from one
	// goroutine, which many concurrent writes starve, and then every change waits behind the burst.
	writesAtOnce = 6
	// slowWrite is when a write stops counting: it waits for a webhook or a link, not for a processor.
	slowWrite = 100 * time.Millisecond
)

// A gate lets a few writes through at a time. Lanes take turns.
type gate struct {
	limit    int
	patience time.Duration

	mu      sync.Mutex
	inside  int
	waiting lanes.Queue[chan struct{}]
}

// laneOf returns the namespace of the claim that a resource is or descends from.
func laneOf(o metav1.Object) string {
	return cmp.Or(o.GetLabels()[keys.LabelClaimNamespace], o.GetNamespace())
}

// enter waits for a place, and returns the function that gives it up.
func (g *gate) enter(ctx context.Context, lane string) (leave func(), err error) {
	admitted := g.queue(lane)
	select {
	case <-admitted:
	case <-ctx.Done():
		go func() { <-admitted; g.pass() }()
		return nil, ctx.Err()
	}
	timer := time.AfterFunc(g.patience, g.pass)
	return func() {
		if timer.Stop() {
			g.pass()
		}
	}, nil
}

func (g *gate) queue(lane string) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	admitted := make(chan struct{})
	if g.inside < g.limit {
		g.inside++
		close(admitted)
		return admitted
	}
	g.waiting.Push(lane, admitted)
	return admitted
}

// pass hands a place to the next waiter.
func (g *gate) pass() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting.Len() == 0 {
		g.inside--
		return
	}
	close(g.waiting.Pop())
}
