package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ErrPending says that a feed has not listed its resources yet. It wakes its subscribers when it has.
var ErrPending = errors.New("not known yet")

// Feed is a cache of the resources in one scope, which a watch keeps up to date. Unlike an informer, it
// tells its subscribers when the watch is broken.
type Feed struct {
	owner *Feeds
	scope Scope
	trim  func(map[string]any)
	stop  context.CancelFunc
	retry chan struct{}

	mu sync.Mutex
	// err is what subscribers are told, and cause the last failure, which may still be within its grace.
	err, cause error
	version    string
	changes    int
	items      map[string]item
	// gone holds the last state of deleted resources that have a subscriber.
	gone        map[string]item
	subscribers map[string]sets.Set[string]
}

// item is a resource as JSON, which takes a fraction of the memory of its maps.
type item struct {
	version string
	data    []byte
	// notedAt is when it came from a response, ahead of the watch.
	notedAt time.Time
}

func (i item) decode() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if json.Unmarshal(i.data, &u.Object) != nil {
		return nil // Only the zero item fails.
	}
	return u
}

// Err is nil if the feed is up to date, or its watch has been broken only briefly.
func (f *Feed) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// Get returns the caller's own copy of a resource, or nil.
func (f *Feed) Get(key string) *unstructured.Unstructured {
	f.mu.Lock()
	i := f.items[key]
	f.mu.Unlock()
	return i.decode()
}

// Gone returns the last state of a resource that the watch saw leave the scope, or nil.
func (f *Feed) Gone(key string) *unstructured.Unstructured {
	f.mu.Lock()
	i := f.gone[key]
	f.mu.Unlock()
	return i.decode()
}

// All returns every resource, by key.
func (f *Feed) All() []*unstructured.Unstructured {
	f.mu.Lock()
	items := maps.Clone(f.items)
	f.mu.Unlock()
	all := make([]*unstructured.Unstructured, 0, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		all = append(all, items[key].decode())
	}
	return all
}

// Changes grows with every event and every list.
func (f *Feed) Changes() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changes
}

func (f *Feed) subscribe(subscriber, key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscribers[key] == nil {
		f.subscribers[key] = sets.New[string]()
	}
	f.subscribers[key].Insert(subscriber)
}

func (f *Feed) unsubscribe(subscriber, key string) (unused bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscribers[key].Delete(subscriber).Len() == 0 {
		delete(f.subscribers, key)
		delete(f.gone, key)
	}
	return len(f.subscribers) == 0
}

// update runs change under the lock, and then wakes the subscribers that it returns.
func (f *Feed) update(change func() sets.Set[string]) {
	f.mu.Lock()
	toWake := change()
	f.mu.Unlock()
	for subscriber := range toWake {
		f.owner.wake(subscriber)
	}
}

func (f *Feed) subscribersOf(key string) sets.Set[string] {
	return f.subscribers[key].Union(f.subscribers[""])
}

func (f *Feed) allSubscribers() sets.Set[string] {
	all := sets.New[string]()
	for _, some := range f.subscribers {
		maps.Copy(all, some)
	}
	return all
}

func (f *Feed) encode(u *unstructured.Unstructured) (key string, i item) {
	if f.trim != nil {
		f.trim(u.Object)
	}
	i.version = u.GetResourceVersion()
	if !f.scope.ChangesOnly {
		i.data, _ = json.Marshal(u.Object) // It was JSON a moment ago.
	}
	return u.GetNamespace() + "/" + u.GetName(), i
}

// note stores a state from a response, unless the feed has a newer one, and wakes the other subscribers.
func (f *Feed) note(subscriber string, u *unstructured.Unstructured) {
	key, next := f.encode(u)
	next.notedAt = time.Now()
	f.update(func() sets.Set[string] {
		if notAfter(next.version, f.version) || notAfter(next.version, f.items[key].version) {
			return nil
		}
		f.items[key] = next
		delete(f.gone, key)
		return f.subscribersOf(key).Delete(subscriber)
	})
}

func (f *Feed) event(u *unstructured.Unstructured, deleted bool) {
	key, next := f.encode(u)
	f.update(func() sets.Set[string] {
		f.version = next.version
		f.changes++
		known := f.items[key].version
		switch {
		case f.scope.ChangesOnly:
		case notAfter(next.version, known) && (!deleted || next.version != known):
			return nil
		case deleted:
			delete(f.items, key)
			if f.subscribers[key] != nil {
				f.gone[key] = next
			}
		default:
			f.items[key] = next
			delete(f.gone, key)
		}
		return f.subscribersOf(key)
	})
}

// replace takes the result of a list that began at start.
func (f *Feed) replace(items map[string]item, version string, start time.Time) {
	f.update(func() sets.Set[string] {
		for key, old := range f.items {
			if old.notedAt.After(start) && !notAfter(old.version, version) {
				items[key] = old
			}
		}
		for key := range items {
			delete(f.gone, key)
		}
		f.items, f.version, f.err, f.cause = items, version, nil, nil
		f.changes++
		return f.allSubscribers()
	})
}

func (f *Feed) resume() {
	f.update(func() sets.Set[string] {
		f.err, f.cause = nil, nil
		return f.allSubscribers()
	})
}

// fail records the cause of a failure, unless that is nil. If final, the feed now shows the last cause as
// its error. Subscribers are woken for a first error, and when a refusal turns into an outage or back.
func (f *Feed) fail(cause error, final bool) {
	f.update(func() sets.Set[string] {
		if cause != nil {
			f.cause = cause
		}
		if !final {
			return nil
		}
		before := f.err
		if f.err = f.cause; f.err == nil {
			f.err = context.DeadlineExceeded
		}
		if before != nil && !errors.Is(before, ErrPending) && Denied(before) == Denied(f.err) {
			return nil
		}
		return f.allSubscribers()
	})
}

// Order compares two versions of one kind's resources. Some aggregated servers' cannot be ordered.
func Order(a, b string) (order int, ok bool) {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return order, err == nil
}

func notAfter(a, b string) bool {
	order, ok := Order(a, b)
	return ok && order <= 0
}
