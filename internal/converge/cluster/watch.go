package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	watchTimeout = 5 * time.Minute
	// A watch that ends sooner than this was not working.
	shortestWatch = time.Second

	firstRetry  = 100 * time.Millisecond
	brokenRetry = 15 * time.Second
	deniedRetry = 5 * time.Minute
)

var errWatchClosed = errors.New("the watch was closed at once")

// run lists and watches until ctx ends. A Reflector would do so too, but it keeps a broken watch to
// itself and cannot be told to try again now, and a resource that is not watched must not count as healthy.
func (f *Feed) run(ctx context.Context) {
	grace := &deadline{after: f.owner.grace, passed: func() { f.fail(nil, true) }}
	defer grace.clear()
	for delay := firstRetry; ; delay *= 2 {
		grace.set()
		start := time.Now()
		err := f.listAndWatch(ctx, grace)
		if ctx.Err() != nil {
			return
		}
		f.fail(err, Denied(err) || grace.over())
		if time.Since(start) > brokenRetry {
			delay = firstRetry
		}
		if delay = min(delay, deniedRetry); !Denied(err) {
			delay = min(delay, brokenRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-f.retry:
			delay = firstRetry
		case <-time.After(wait.Jitter(delay, 0.2)):
		}
	}
}

// listAndWatch makes one list, and watches from there for as long as it can.
func (f *Feed) listAndWatch(ctx context.Context, grace *deadline) error {
	start, items := time.Now(), map[string]item{}
	version, err := f.owner.client.Each(ctx, f.scope, func(u *unstructured.Unstructured) bool {
		if !f.scope.ChangesOnly {
			key, i := f.encode(u)
			items[key] = i
		}
		return !f.scope.ChangesOnly
	})
	if apierrors.IsForbidden(err) {
		return f.missingVerbs(ctx, err)
	}
	for err == nil {
		version, err = f.watch(ctx, version, func() {
			late := grace.clear()
			// The list is used only once the watch has opened, since without a watch it would soon be wrong.
			if items != nil {
				f.replace(items, version, start)
				items = nil
			} else if late {
				f.resume()
			}
		})
		grace.set()
	}
	if apierrors.IsForbidden(err) {
		return f.lacks("the verb watch", err)
	}
	return err
}

// missingVerbs explains a list that was refused. The server names only that verb, so it is asked for a watch too.
func (f *Feed) missingVerbs(ctx context.Context, refused error) error {
	ctx, cancel := context.WithTimeout(ctx, f.owner.client.timeout)
	defer cancel()
	w, err := f.owner.client.dynamic.Resource(f.scope.Resource).Namespace(f.scope.Namespace).Watch(ctx,
		metav1.ListOptions{LabelSelector: f.scope.Labels, FieldSelector: f.scope.Fields})
	if apierrors.IsForbidden(err) {
		return f.lacks("the verbs list and watch", refused)
	} else if err == nil {
		w.Stop()
	}
	return f.lacks("the verb list", refused)
}

func (f *Feed) lacks(verbs string, refused error) error {
	return fmt.Errorf("the credentials lack %s on %s: %w", verbs, f.scope.Resource.GroupResource(), refused)
}

// watch handles the events of one request, and returns the version to go on from.
func (f *Feed) watch(ctx context.Context, version string, opened func()) (string, error) {
	client, life := f.owner.client, wait.Jitter(watchTimeout, 1)
	ctx, cancel := context.WithTimeout(ctx, life+client.timeout)
	defer cancel()
	unanswered := time.AfterFunc(client.timeout, cancel)
	w, err := client.dynamic.Resource(f.scope.Resource).Namespace(f.scope.Namespace).Watch(ctx, metav1.ListOptions{
		LabelSelector: f.scope.Labels, FieldSelector: f.scope.Fields,
		ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(life.Seconds())),
	})
	unanswered.Stop()
	if err != nil {
		return "", err
	}
	defer w.Stop()
	opened()
	for start := time.Now(); ; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case event, open := <-w.ResultChan():
			u, ok := event.Object.(*unstructured.Unstructured)
			switch {
			case !open && time.Since(start) < shortestWatch:
				return "", errWatchClosed
			case !open:
				return version, nil
			case event.Type == watch.Error || !ok:
				return "", apierrors.FromObject(event.Object)
			}
			if version = u.GetResourceVersion(); event.Type != watch.Bookmark {
				f.event(u, event.Type == watch.Deleted)
			}
		}
	}
}

// deadline calls passed once it has been set for the time after, without being cleared in between.
type deadline struct {
	after  time.Duration
	passed func()

	timer *time.Timer
	due   time.Time
	done  chan struct{}
}

func (d *deadline) set() {
	if d.timer != nil {
		return
	}
	done := make(chan struct{})
	d.due, d.done = time.Now().Add(d.after), done
	d.timer = time.AfterFunc(d.after, func() {
		defer close(done)
		d.passed()
	})
}

func (d *deadline) over() bool { return d.timer != nil && time.Now().After(d.due) }

// clear reports whether passed was called, which it is not after clear returns.
func (d *deadline) clear() (passed bool) {
	if passed = d.timer != nil && !d.timer.Stop(); passed {
		<-d.done
	}
	d.timer = nil
	return passed
}
