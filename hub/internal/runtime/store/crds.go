package store

import "k8s.io/apimachinery/pkg/runtime/schema"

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
