// Package watched reads resources of any kind from the store, and watches each kind from its first
// read on. So a controller hears of every change to what it has read, without declaring its kinds up front.
package watched

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// ErrNotServed says that a kind has no CRD. An Event without a name follows when it gets one.
var ErrNotServed = errors.New("the kind is not served")

// An Event tells of one resource or, if ID has no name, that a whole kind has been listed.
type Event struct {
	Kind schema.GroupVersionKind
	ID   lineage.ID
	// Before is nil for a resource that is new to the Set, and After for one that is gone.
	Before, After *store.Item
	// Initial is set for what existed when the watch began.
	Initial bool
}

// A Set is one controller's watches.
type Set struct {
	store     *store.Store
	subscribe func(schema.GroupVersionKind, store.Watcher)
	changed   func(Event)

	mu     sync.Mutex
	listed map[schema.GroupVersionKind]chan struct{}
}

// New returns a Set whose watches last until ctx ends. changed must not block.
func New(ctx context.Context, s *store.Store, changed func(Event)) *Set {
	return &Set{
		store: s, changed: changed, listed: map[schema.GroupVersionKind]chan struct{}{},
		subscribe: func(kind schema.GroupVersionKind, w store.Watcher) { s.Subscribe(ctx, kind, w) },
	}
}

// Watch starts to watch a kind. The channel is closed once all that exists has been reported.
func (s *Set) Watch(kind schema.GroupVersionKind) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if listed, ok := s.listed[kind]; ok {
		return listed
	}
	listed, initial := make(chan struct{}), true
	s.listed[kind] = listed
	s.subscribe(kind, store.Watcher{
		Changed: func(before, after *store.Item) {
			s.changed(Event{kind, lineage.To(kind, cmp.Or(after, before)).ID(), before, after, initial})
		},
		Listed: func() {
			s.changed(Event{Kind: kind, ID: lineage.ID{GroupKind: kind.GroupKind()}, Initial: initial})
			if initial {
				initial = false
				close(listed)
			}
		},
	})
	return listed
}

// Get returns nil for a resource that does not exist.
func (s *Set) Get(ctx context.Context, ref lineage.Ref) (*store.Item, error) {
	s.Watch(ref.GroupVersionKind)
	item, err := s.store.Get(ctx, ref.GroupVersionKind, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return item, readError(ref.GroupVersionKind, err)
}

// List returns every resource of a kind, in no order.
func (s *Set) List(ctx context.Context, kind schema.GroupVersionKind) ([]*store.Item, error) {
	s.Watch(kind)
	items, err := s.store.List(ctx, kind)
	return items, readError(kind, err)
}

// Namespaced reports whether resources of a kind live in namespaces.
func (s *Set) Namespaced(kind schema.GroupVersionKind) (bool, error) {
	namespaced, err := s.store.Namespaced(kind)
	if err != nil {
		s.Watch(kind)
	}
	return namespaced, readError(kind, err)
}

// readError names the kind, and returns ErrNotServed in place of the errors that mean that.
func readError(kind schema.GroupVersionKind, err error) error {
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		err = ErrNotServed
	}
	return fmt.Errorf("read %s of %s: %w", kind.Kind, kind.GroupVersion(), err)
}
