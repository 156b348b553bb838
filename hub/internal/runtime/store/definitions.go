package store

import "k8s.io/apimachinery/pkg/runtime/schema"

// Defined tells the store that a CRD has been made or changed, so that kinds which wait for it try now.
func (s *Store) Defined(crd schema.GroupResource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undefined.Delete(crd)
	s.retry(crd.Group)
}

// Undefined tells the store that a CRD is gone. Its kind is not asked for again until Defined: a
// controller that once read it stays subscribed, and would cost requests for as long as the hub runs.
func (s *Store) Undefined(crd schema.GroupResource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undefined.Insert(crd)
	s.retry(crd.Group)
}

// retry is called with the lock held.
func (s *Store) retry(group string) {
	for gvk, k := range s.kinds {
		if gvk.Group == group && !k.wake() {
			select {
			case k.retry <- struct{}{}:
			default:
			}
		}
	}
}

// wake resumes a kind that is suspended, and reports whether it was. The store's lock is held.
func (k *kind) wake() bool {
	if k.resume == nil {
		return false
	}
	go k.resume()
	k.resume = nil
	return true
}

// suspend reports whether a kind's CRD is gone. If so, resume is run when its group next changes,
// or someone subscribes.
func (s *Store) suspend(k *kind, resume func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A retry that is waiting may be for the same kind under another CRD's name.
	if !s.undefined.Has(k.resource) || len(k.retry) > 0 {
		return false
	}
	k.resume = resume
	return true
}
