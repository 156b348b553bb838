package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// firstListWait bounds how long a read waits for a new watch before it asks the API server itself.
const firstListWait = 30 * time.Second

// A kindCache is the cache of one kind. A reflector fills it, and the hub's own writes take precedence
// until the watch has caught up with them.
type kindCache struct {
	// shared is set if an informer fills the cache in place of a reflector, for as long as the hub runs.
	shared bool
	// resource is what the kind was last served as. It belongs to the goroutine that runs the watch.
	resource schema.GroupResource
	// resume is set while the watch is suspended, because the CRD is gone. The lock of the caches guards it.
	resume func()

	stop  context.CancelFunc
	retry chan struct{} // cuts a wait between attempts short
	tried chan struct{} // closed once the first attempt to list has ended, either way
	once  sync.Once
	// mapping spares a search of all kinds for each request. It is nil unless the watch runs.
	mapping atomic.Pointer[meta.RESTMapping]

	// dispatch orders the calls of watchers. They may read the store, so mu is not held meanwhile.
	dispatch sync.Mutex

	mu         sync.RWMutex
	synced     bool
	namespaced bool
	position   uint64                         // the revision that the watch has reached
	seen       map[types.NamespacedName]*Item // as the watch has shown them
	written    map[types.NamespacedName]write
	watchers   map[*Watcher]struct{}
}

// A write is the reply to one of the hub's own writes, which the watch has not shown yet.
type write struct {
	item *Item
	gone bool
}

func newKindCache() *kindCache {
	return &kindCache{
		retry: make(chan struct{}, 1), tried: make(chan struct{}),
		written: map[types.NamespacedName]write{}, watchers: map[*Watcher]struct{}{},
	}
}

// waitForSync waits for the first attempt to list, and reports whether the cache can answer.
func (k *kindCache) waitForSync(ctx context.Context) bool {
	select {
	case <-k.tried:
	default:
		select {
		case <-k.tried:
		case <-ctx.Done():
		case <-time.After(firstListWait):
		}
	}
	return k.hasSynced()
}

func (k *kindCache) hasSynced() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.synced
}

func (k *kindCache) endFirstAttempt() { k.once.Do(func() { close(k.tried) }) }

func (k *kindCache) get(key types.NamespacedName) *Item {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if !k.namespaced {
		key.Namespace = ""
	}
	return k.current(key)
}

func (k *kindCache) current(key types.NamespacedName) *Item {
	w, ok := k.written[key]
	switch {
	case !ok:
		return k.seen[key]
	case w.gone:
		return nil
	}
	return w.item
}

func (k *kindCache) list() []*Item {
	k.mu.RLock()
	defer k.mu.RUnlock()
	items := make([]*Item, 0, len(k.seen)+len(k.written))
	for key, item := range k.seen {
		if _, ok := k.written[key]; !ok {
			items = append(items, item)
		}
	}
	for _, w := range k.written {
		if !w.gone {
			items = append(items, w.item)
		}
	}
	return items
}

// recordWrite has reads return the reply to a write, unless the cache already has a newer state.
func (k *kindCache) recordWrite(item *Item, gone bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key, rev := item.Key(), revision(item.ResourceVersion)
	if gone {
		if known := k.current(key); known != nil && known.UID == item.UID {
			k.written[key] = write{item, true}
		}
		return
	}
	earlier, ok := k.written[key]
	if rev > k.position && (!ok || rev > revision(earlier.item.ResourceVersion)) {
		k.written[key] = write{item: item}
	}
}

// Add, Update, Delete, Replace, Resync and Transformer make a kindCache a reflector's store.

func (k *kindCache) Add(obj any) error    { return k.observe(obj, false) }
func (k *kindCache) Update(obj any) error { return k.observe(obj, false) }
func (k *kindCache) Delete(obj any) error { return k.observe(obj, true) }
func (k *kindCache) Resync() error        { return nil }

func (k *kindCache) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return asItem(obj) }
}

func asItem(obj any) (*Item, error) {
	switch o := obj.(type) {
	case *Item:
		return o, nil
	case *unstructured.Unstructured:
		return newItem(o)
	case *corev1.Secret:
		return secretItem(o), nil
	}
	return nil, fmt.Errorf("a watch gave a %T", obj)
}

func (k *kindCache) observe(obj any, deleted bool) error {
	after, err := asItem(obj)
	if err != nil {
		return err
	}
	k.dispatch.Lock()
	defer k.dispatch.Unlock()

	k.mu.RLock()
	watchers := slices.Collect(maps.Keys(k.watchers))
	k.mu.RUnlock()
	for _, w := range watchers {
		if deleted && w.Deleting != nil {
			w.Deleting(after)
		}
	}
	k.mu.Lock()
	key := after.Key()
	before := k.seen[key]
	// An informer that lists again reports what it finds in no order.
	if rev := revision(after.ResourceVersion); !k.shared || rev > k.position {
		k.position = rev
	}
	if w, ok := k.written[key]; ok && k.position >= revision(w.item.ResourceVersion) && (!w.gone || deleted) {
		delete(k.written, key)
	}
	if deleted {
		delete(k.seen, key)
		before, after = after, nil
	} else {
		k.seen[key] = after
	}
	if k.shared {
		k.dropObservedWrites()
	}
	k.mu.Unlock()

	for _, w := range watchers {
		w.Changed(before, after)
	}
	return nil
}

func (k *kindCache) Replace(list []any, resourceVersion string) error {
	seen := make(map[types.NamespacedName]*Item, len(list))
	for _, obj := range list {
		item, err := asItem(obj)
		if err != nil {
			return err
		}
		seen[item.Key()] = item
	}
	k.dispatch.Lock()
	defer k.dispatch.Unlock()

	k.mu.Lock()
	old, position := k.seen, revision(resourceVersion)
	rewound := position < k.position // The cluster's storage was restored or replaced.
	maps.DeleteFunc(k.written, func(_ types.NamespacedName, w write) bool {
		return rewound || revision(w.item.ResourceVersion) <= position
	})
	k.seen, k.position, k.synced = seen, position, true
	watchers := slices.Collect(maps.Keys(k.watchers))
	k.mu.Unlock()
	k.endFirstAttempt()

	for _, w := range watchers {
		w.replay(old, seen)
	}
	return nil
}
