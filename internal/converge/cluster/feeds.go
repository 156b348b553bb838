package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	wake   func(who string)

	running sync.WaitGroup

	mu        sync.Mutex
	feeds     map[Scope]*Feed
	interests map[string][]Interest
}

// NewFeeds returns feeds that call wake, which must not block, for each who has news. A feed that
// has been broken for longer than grace says so.
func NewFeeds(client *Client, grace time.Duration, wake func(who string)) *Feeds {
	return &Feeds{client: client, grace: grace, wake: wake, feeds: map[Scope]*Feed{}, interests: map[string][]Interest{}}
}

// Watch registers an interest and returns its feed. If that has to be started, it runs until ctx
// ends at the latest, and passes each resource through trim, unless that is nil, before keeping it.
func (fs *Feeds) Watch(ctx context.Context, who string, in Interest, trim func(map[string]any)) *Feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.feeds[in.Scope]
	if f == nil {
		f = newFeed(fs, in.Scope, trim)
		ctx, f.stop = context.WithCancel(ctx)
		fs.feeds[in.Scope] = f
		fs.running.Go(func() { f.run(ctx) })
	}
	if !slices.Contains(fs.interests[who], in) {
		fs.interests[who] = append(fs.interests[who], in)
		f.subscribe(who, in.Key)
	}
	return f
}

// Serving returns the feed of an interest that who already has, if it is in working order.
func (fs *Feeds) Serving(who string, in Interest) *Feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.feeds[in.Scope]; slices.Contains(fs.interests[who], in) && f.Err() == nil {
		return f
	}
	return nil
}

// KeepOnly drops who's other interests.
func (fs *Feeds) KeepOnly(who string, keep []Interest) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.interests[who] = slices.DeleteFunc(fs.interests[who], func(in Interest) bool {
		if slices.Contains(keep, in) {
			return false
		}
		if f := fs.feeds[in.Scope]; f.unsubscribe(who, in.Key) {
			f.stop()
			delete(fs.feeds, in.Scope)
		}
		return true
	})
	if len(fs.interests[who]) == 0 {
		delete(fs.interests, who)
	}
}

// Note puts a server's response into who's feeds for that resource, so that they never show an
// older state than who has seen. Labelled says whether feeds that select by label include it.
func (fs *Feeds) Note(who string, r Ref, live *unstructured.Unstructured, labelled bool) {
	var feeds []*Feed
	fs.mu.Lock()
	for _, in := range fs.interests[who] {
		if in.Key == r.Key() && in.Scope.Resource == r.Kind.GroupVersionResource && (labelled || in.Scope.Labels == "") {
			feeds = append(feeds, fs.feeds[in.Scope])
		}
	}
	fs.mu.Unlock()
	for _, f := range feeds {
		f.note(who, live)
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
