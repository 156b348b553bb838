package store

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// caches holds a cache for each kind that someone watches, and starts and stops those watches.
type caches struct {
	rest    rest.Interface
	dynamic dynamic.Interface
	mapper  meta.RESTMapper

	mu          sync.Mutex
	kinds       map[schema.GroupVersionKind]*kindCache
	deletedCRDs sets.Set[schema.GroupResource]
}

// Cached is List for a caller that must neither wait nor make a request. It reports false unless
// the kind is being watched, and has been listed.
func (c *caches) Cached(gvk schema.GroupVersionKind) ([]*Item, bool) {
	if k := c.of(gvk); k != nil && k.hasSynced() {
		return k.list(), true
	}
	return nil, false
}

// Peek is to Get what Cached is to List. The item is nil if there is none.
func (c *caches) Peek(gvk schema.GroupVersionKind, key types.NamespacedName) (*Item, bool) {
	if k := c.of(gvk); k != nil && k.hasSynced() {
		return k.get(key), true
	}
	return nil, false
}

// Namespaced reports whether resources of a kind live in namespaces.
func (c *caches) Namespaced(gvk schema.GroupVersionKind) (bool, error) {
	m, err := c.mapping(gvk)
	return err == nil && m.Scope.Name() == meta.RESTScopeNameNamespace, err
}

// of returns a kind's cache, or nil if nobody watches the kind.
func (c *caches) of(gvk schema.GroupVersionKind) *kindCache {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kinds[canonical(gvk)]
}

func (c *caches) mapping(gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if k := c.of(gvk); k != nil {
		if m := k.mapping.Load(); m != nil {
			return m, nil
		}
	}
	gvk = canonical(gvk)
	return c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
}

// canonical gives all versions of Object, which share a schema, one cache.
func canonical(gvk schema.GroupVersionKind) schema.GroupVersionKind {
	if gvk.GroupKind() == objectv1.ObjectKind.GroupKind() {
		return objectv1.ObjectKind
	}
	return gvk
}

// CRDChanged says that a CRD has been made or changed, so that the watches which wait for it try again now.
func (c *caches) CRDChanged(crd schema.GroupResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deletedCRDs.Delete(crd)
	c.retryGroup(crd.Group)
}

// CRDDeleted says that a CRD is gone, which suspends the watch of its kind until CRDChanged. A controller
// that once read the kind stays subscribed, and its retries would cost requests for as long as the hub runs.
func (c *caches) CRDDeleted(crd schema.GroupResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deletedCRDs.Insert(crd)
	c.retryGroup(crd.Group)
}

// retryGroup is called with the lock held.
func (c *caches) retryGroup(group string) {
	for gvk, k := range c.kinds {
		if gvk.Group == group && !k.resumeIfSuspended() {
			select {
			case k.retry <- struct{}{}:
			default:
			}
		}
	}
}

// suspendIfDeleted reports whether a kind's CRD is gone. If so, resume is run when a CRD of its group
// next changes, or someone subscribes.
func (c *caches) suspendIfDeleted(k *kindCache, resume func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A pending retry may mean that the kind is back, in a CRD of another name.
	if !c.deletedCRDs.Has(k.resource) || len(k.retry) > 0 {
		return false
	}
	k.resume = resume
	return true
}

// resumeIfSuspended reports whether the watch was suspended. It is called with the lock of the caches held.
func (k *kindCache) resumeIfSuspended() bool {
	if k.resume == nil {
		return false
	}
	go k.resume()
	k.resume = nil
	return true
}
