// Package store is the hub's one cache of claims, composites, Objects, and composed and referenced
// resources. A kind is watched for as long as someone asks, and reads see the hub's own writes, so
// that no reconciler repeats a write because its cache lags.
package store

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// Store caches the kinds that are watched, and asks the API server about any other.
type Store struct {
	rest    rest.Interface
	dynamic dynamic.Interface
	mapper  meta.RESTMapper
	writes  gate
	// exempt holds what Exempt was given, by group and kind.
	exempt sync.Map

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]*kind
	// undefined holds the CRDs that have been deleted.
	undefined sets.Set[schema.GroupResource]
}

// New returns a store that watches nothing yet.
func New(cfg *rest.Config, httpClient *http.Client, mapper meta.RESTMapper) (*Store, error) {
	cfg = dynamic.ConfigFor(cfg)
	cfg.GroupVersion = nil
	client, err := rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient)
	if err != nil {
		return nil, err
	}
	return &Store{
		rest: client, dynamic: dynamic.New(client), mapper: mapper,
		writes: gate{limit: writesAtOnce, patience: slowWrite}, kinds: map[schema.GroupVersionKind]*kind{},
		undefined: sets.New[schema.GroupResource](),
	}, nil
}

// canonical gives all versions of Object, which share a schema, one cache.
func canonical(gvk schema.GroupVersionKind) schema.GroupVersionKind {
	if gvk.GroupKind() == objectv1.ObjectKind.GroupKind() {
		return objectv1.ObjectKind
	}
	return gvk
}

func (s *Store) watched(gvk schema.GroupVersionKind) *kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds[canonical(gvk)]
}

func (s *Store) mapping(gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if k := s.watched(gvk); k != nil {
		if m := k.mapping.Load(); m != nil {
			return m, nil
		}
	}
	gvk = canonical(gvk)
	return s.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
}

// Namespaced reports whether resources of a kind live in namespaces.
func (s *Store) Namespaced(gvk schema.GroupVersionKind) (bool, error) {
	m, err := s.mapping(gvk)
	return err == nil && m.Scope.Name() == meta.RESTScopeNameNamespace, err
}

func (s *Store) resource(gvk schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	m, err := s.mapping(gvk)
	if err != nil {
		return nil, err
	}
	if m.Scope.Name() != meta.RESTScopeNameNamespace {
		namespace = ""
	}
	return s.dynamic.Resource(m.Resource).Namespace(namespace), nil
}

// Get returns a resource, from the cache if its kind is being watched. The error satisfies
// apierrors.IsNotFound if there is none, and meta.IsNoMatchError if the kind is not served. The
// namespace of a cluster-scoped resource is ignored.
func (s *Store) Get(ctx context.Context, gvk schema.GroupVersionKind, key types.NamespacedName) (*Item, error) {
	if k := s.watched(gvk); k != nil && k.await(ctx) {
		switch item := k.get(key); {
		case item == nil:
			return nil, apierrors.NewNotFound(schema.GroupResource{Group: gvk.Group, Resource: gvk.Kind}, key.Name)
		case !isTrimmed(item.secret):
			return item, nil
		}
	}
	u, err := s.Live(ctx, gvk, key)
	if err != nil {
		return nil, err
	}
	return newItem(u)
}

// Live asks the API server for a resource, and keeps its managed fields.
func (s *Store) Live(ctx context.Context, gvk schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
	r, err := s.resource(gvk, key.Namespace)
	if err != nil {
		return nil, err
	}
	return r.Get(ctx, key.Name, metav1.GetOptions{})
}

// List returns every resource of a kind in no order, from the cache if the kind is being watched.
func (s *Store) List(ctx context.Context, gvk schema.GroupVersionKind) ([]*Item, error) {
	if k := s.watched(gvk); k != nil && k.await(ctx) {
		return k.list(), nil
	}
	r, err := s.resource(gvk, "")
	if err != nil {
		return nil, err
	}
	list, err := r.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", gvk.Kind, err)
	}
	items := make([]*Item, len(list.Items))
	for i := range list.Items {
		if items[i], err = newItem(&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}
