package fair

import (
	"container/list"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/axle-hub/axle/hub/internal/runtime/lanes"
)

// resyncShare gives resyncs and retries one turn in this many, so that steady change cannot starve them.
const resyncShare = 32

// A queue is a work queue that tells changes from resyncs and retries.
type queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	order *order[K]
}

// newQueue gives the queue no name, and so no workqueue_* series: those could not be deleted safely while
// a restarted controller shares the name. axle_queue_depth stands in for them.
func newQueue[K comparable](laneOf func(K) string) *queue[K] {
	if laneOf == nil {
		laneOf = func(K) string { return "" }
	}
	order := &order[K]{laneOf: laneOf, changed: map[K]bool{}, resync: map[K]*list.Element{}}
	base := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Queue: order})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Queue: base})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry)
	return &queue[K]{workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[K]{DelayingQueue: delaying}), order}
}

// Add queues a change. Delayed and retried keys do not pass through it, so they count as resyncs.
func (q *queue[K]) Add(key K) {
	q.order.markChanged(key)
	q.TypedRateLimitingInterface.Add(key)
}

// order decides which key is next. It implements workqueue.Queue.
type order[K comparable] struct {
	laneOf func(K) string

	mu      sync.Mutex
	changed map[K]bool // keys whose next turn is for a change
	changes lanes.Queue[K]
	resyncs list.List
	resync  map[K]*list.Element
	popped  int
}

func (o *order[K]) markChanged(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changed[key] = true
}

func (o *order[K]) hasChanges() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.changes.Len() > 0
}

// Touch moves a waiting resync ahead once it has become a change.
func (o *order[K]) Touch(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if e := o.resync[key]; e != nil && o.changed[key] {
		o.resyncs.Remove(e)
		delete(o.resync, key)
		o.changes.Push(o.laneOf(key), key)
	}
}

func (o *order[K]) Push(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.changed[key] {
		o.changes.Push(o.laneOf(key), key)
		return
	}
	o.resync[key] = o.resyncs.PushBack(key)
}

func (o *order[K]) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.changes.Len() + len(o.resync)
}

func (o *order[K]) Pop() K {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.popped++
	var key K
	if o.changes.Len() == 0 || (len(o.resync) > 0 && o.popped%resyncShare == 0) {
		key, _ = o.resyncs.Remove(o.resyncs.Front()).(K)
		delete(o.resync, key)
	} else {
		key = o.changes.Pop()
	}
	delete(o.changed, key)
	return key
}
