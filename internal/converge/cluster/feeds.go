package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Interest is a wish to be woken for one resource in a scope or, with an empty key, for any.
type Interest struct {
	Scope Scope
	Key   string
}

// Feeds shares one Feed for each scope among those who want it, and stops it after the last.
type Feeds struct {
	client *Client
	grace  time.Duration
	wake   func(subscriber string)

	running sync.WaitGroup

	mu        sync.Mutex
	feeds     map[Scope]*Feed
	interests map[string][]Interest
}

// NewFeeds returns feeds that call wake, which must not block, for each subscriber whose resources change.
// A feed that has been broken for longer than grace says so.
func NewFeeds(client *Client, grace time.Duration, wake func(subscriber string)) *Feeds {
	return &Feeds{client: client, grace: grace, wake: wake, feeds: map[Scope]*Feed{}, interests: map[string][]Interest{}}
}

// Watch registers an interest and returns its feed. If that has to be started, it runs until ctx
// ends at the latest, and passes each resource through trim, unless that is nil, before keeping it.
func (fs *Feeds) Watch(ctx context.Context, subscriber string, in Interest, trim func(map[string]any)) *Feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.feeds[in.Scope]
	if f == nil {
		f = &Feed{
			owner: fs, scope: in.Scope, trim: trim, retry: make(chan struct{}, 1), err: ErrPending,
			items: map[string]item{}, gone: map[string]item{}, subscribers: map[string]sets.Set[string]{},
		}
		ctx, f.stop = context.WithCancel(ctx)
		fs.feeds[in.Scope] = f
		fs.running.Go(func() { f.run(ctx) })
	}
	if !slices.Contains(fs.interests[subscriber], in) {
		fs.interests[subscriber] = append(fs.interests[subscriber], in)
		f.subscribe(subscriber, in.Key)
	}
	return f
}

// Serving returns the feed of an interest that the subscriber already has, if it is in working order.
func (fs *Feeds) Serving(subscriber string, in Interest) *Feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.feeds[in.Scope]; slices.Contains(fs.interests[subscriber], in) && f.Err() == nil {
		return f
	}
	return nil
}

// Subscribers returns the subscribers that have an interest.
func (fs *Feeds) Subscribers(in Interest) []string {
	fs.mu.Lock()
	f := fs.feeds[in.Scope]
	fs.mu.Unlock()
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.subscribers[in.Key].UnsortedList()
}

// KeepOnly drops the subscriber's interests that are not in keep.
func (fs *Feeds) KeepOnly(subscriber string, keep []Interest) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.interests[subscriber] = slices.DeleteFunc(fs.interests[subscriber], func(in Interest) bool {
		if slices.Contains(keep, in) {
			return false
		}
		if f := fs.feeds[in.Scope]; f.unsubscribe(subscriber, in.Key) {
			f.stop()
			delete(fs.feeds, in.Scope)
		}
		return true
	})
	if len(fs.interests[subscriber]) == 0 {
		delete(fs.interests, subscriber)
	}
}

// Note puts a server's response into the subscriber's feeds for that resource, so that they never show
// an older state than it has seen. Labelled says whether feeds that select by label include it.
func (fs *Feeds) Note(subscriber string, r Ref, live *unstructured.Unstructured, labelled bool) {
	var feeds []*Feed
	fs.mu.Lock()
	for _, in := range fs.interests[subscriber] {
		if in.Key == r.Key() && in.Scope.Resource == r.Kind.GroupVersionResource && (labelled || in.Scope.Labels == "") {
			feeds = append(feeds, fs.feeds[in.Scope])
		}
	}
	fs.mu.Unlock()
	for _, f := range feeds {
		f.note(subscriber, live)
	}
}

// Retry makes broken feeds try again now.
func (fs *Feeds) Retry() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.feeds {
		select {
		case f.retry <- struct{}{}:
		default:
		}
	}
}

// Wait returns when every feed has stopped.
func (fs *Feeds) Wait() { fs.running.Wait() }
