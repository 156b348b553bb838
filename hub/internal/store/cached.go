package store

import "k8s.io/apimachinery/pkg/runtime/schema"

// Cached is List for a caller that must neither wait nor make a request. It reports false unless
// the kind is being watched, and has been listed.
func (s *Store) Cached(gvk schema.GroupVersionKind) ([]*Item, bool) {
	k := s.watched(gvk)
	if k == nil {
		return nil, false
	}
	k.mu.RLock()
	synced := k.synced
	k.mu.RUnlock()
	if !synced {
		return nil, false
	}
	return k.list(), true
}
