package store

import (
	"context"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// Watcher is told of changes to one kind, one call at a time. Its functions may read the store, and
// must not block.
type Watcher struct {
	// Changed gets nil as before for a resource that is new to the watcher, and nil as after for one
	// that is gone.
	Changed func(before, after *Item)
	// Deleting, if set, gets the last state of a resource whose deletion the watch itself shows, before
	// the store drops it. A resource that is merely absent from a later list does not count.
	Deleting func(last *Item)
	// Listed, if set, is called each time Changed has been given a whole list: at the start, which
	// for a kind without a CRD is when that arrives, and after a broken watch.
	Listed func()
}

// Watch calls changed for every resource of a kind, and for every change until ctx ends. It returns
// at once; a kind that is not served yet, or may not be listed, is waited for.
func (c *caches) Watch(ctx context.Context, gvk schema.GroupVersionKind, changed func(before, after *Item)) {
	c.Subscribe(ctx, gvk, Watcher{Changed: changed})
}

// Subscribe is Watch for a caller that also needs to know when it has seen everything.
func (c *caches) Subscribe(ctx context.Context, gvk schema.GroupVersionKind, w Watcher) {
	gvk = canonical(gvk)
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.kinds[gvk]
	if k == nil {
		// The watch outlives this caller if others join it.
		shared, stop := context.WithCancel(log.IntoContext(context.Background(), log.Log.WithName("store")))
		k = newKindCache()
		k.stop = stop
		c.kinds[gvk] = k
		go c.runWatch(shared, gvk, k)
	}
	k.resumeIfSuspended()
	k.addWatcher(&w)
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if k.removeWatcher(&w) && !k.shared {
			k.stop()
			delete(c.kinds, gvk)
		}
	})
}

func (k *kindCache) addWatcher(w *Watcher) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watchers[w] = struct{}{}
	if k.seen == nil {
		return
	}
	go func() {
		k.dispatch.Lock()
		defer k.dispatch.Unlock()
		k.mu.RLock()
		seen := maps.Clone(k.seen)
		k.mu.RUnlock()
		w.replay(nil, seen)
	}()
}

func (k *kindCache) removeWatcher(w *Watcher) (last bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.watchers, w)
	return len(k.watchers) == 0
}

// replay tells a watcher how a new list differs from the old one.
func (w *Watcher) replay(old, seen map[types.NamespacedName]*Item) {
	for key, before := range old {
		if seen[key] == nil {
			w.Changed(before, nil)
		}
	}
	for key, after := range seen {
		if before := old[key]; before == nil || before.UID != after.UID || before.ResourceVersion != after.ResourceVersion {
			w.Changed(before, after)
		}
	}
	if w.Listed != nil {
		w.Listed()
	}
}

// runWatch keeps k filled until ctx ends or its CRD is deleted.
func (c *caches) runWatch(ctx context.Context, gvk schema.GroupVersionKind, k *kindCache) {
	defer k.endFirstAttempt()
	for delay := firstRetry; ctx.Err() == nil; {
		started := time.Now()
		err := c.listAndWatch(ctx, gvk, k)
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			k.mu.Lock()
			k.synced = false // Reads go to the API server, and report what it says.
			k.mu.Unlock()
		}
		k.endFirstAttempt()
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			if c.suspendIfDeleted(k, func() { c.runWatch(ctx, gvk, k) }) {
				return
			}
		} else if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot watch", "kind", gvk.GroupKind().String())
		}
		if time.Since(started) > lastRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-k.retry:
			delay = firstRetry
		case <-time.After(wait.Jitter(delay, 0.2)):
			delay = min(2*delay, lastRetry)
		}
	}
}

func (c *caches) listAndWatch(ctx context.Context, gvk schema.GroupVersionKind, k *kindCache) error {
	m, err := c.mapping(gvk)
	if err != nil {
		return err
	}
	k.resource = m.Resource.GroupResource()
	k.mapping.Store(m)
	defer k.mapping.Store(nil)
	k.mu.Lock()
	k.namespaced = m.Scope.Name() == meta.RESTScopeNameNamespace
	k.mu.Unlock()
	resource := c.dynamic.Resource(m.Resource)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			if o.ResourceVersion == "0" {
				o.ResourceVersion = "" // An old list could lack what a past leader wrote.
			}
			return resource.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return watchItems(ctx, c.rest, m, o)
		},
	}
	return cache.NewReflectorWithOptions(source, &Item{}, k, cache.ReflectorOptions{Name: gvk.String()}).
		ListAndWatchWithContext(ctx)
}
