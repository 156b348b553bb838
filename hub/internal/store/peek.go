package store

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Peek is Get for a caller that must neither wait nor make a request. The item is nil if there is
// none. It reports false unless the kind is being watched, and has been listed.
func (s *Store) Peek(gvk schema.GroupVersionKind, key types.NamespacedName) (*Item, bool) {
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
	return k.get(key), true
}
