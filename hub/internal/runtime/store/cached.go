package store

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Cached is List for a caller that must neither wait nor make a request. It reports false unless
// the kind is being watched, and has been listed.
func (s *Store) Cached(gvk schema.GroupVersionKind) ([]*Item, bool) {
	if k := s.listed(gvk); k != nil {
		return k.list(), true
	}
	return nil, false
}

// Peek is the same for Get. The item is nil if there is none.
func (s *Store) Peek(gvk schema.GroupVersionKind, key types.NamespacedName) (*Item, bool) {
	if k := s.listed(gvk); k != nil {
		return k.get(key), true
	}
	return nil, false
}

func (s *Store) listed(gvk schema.GroupVersionKind) *kind {
	k := s.watched(gvk)
	if k == nil {
		return nil
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	if !k.synced {
		return nil
	}
	return k
}
