package gateway

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// rechecks tells open streams to authorize their agent again, because a CA or an enrolment has changed.
type rechecks struct {
	mu      sync.Mutex
	bySpoke map[string]sets.Set[chan struct{}]
}

func (r *rechecks) subscribe(spoke string) (requests <-chan struct{}, unsubscribe func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bySpoke == nil {
		r.bySpoke = map[string]sets.Set[chan struct{}]{}
	}
	if r.bySpoke[spoke] == nil {
		r.bySpoke[spoke] = sets.New[chan struct{}]()
	}
	c := make(chan struct{}, 1)
	r.bySpoke[spoke].Insert(c)
	return c, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.bySpoke[spoke].Delete(c)) == 0 {
			delete(r.bySpoke, spoke)
		}
	}
}

func (r *rechecks) request(spoke string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	notify(r.bySpoke[spoke])
}

func (r *rechecks) requestAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, streams := range r.bySpoke {
		notify(streams)
	}
}

func notify(streams sets.Set[chan struct{}]) {
	for c := range streams {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
