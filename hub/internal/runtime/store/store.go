// Package store is the hub's one cache of claims, composites, Objects, and composed and referenced
// resources. Start with Store. watch.go keeps a kind's cache filled, and write.go writes through it.
//
// It stands in for controller-runtime's cache, for these kinds, because it holds each resource as compact
// JSON, watches a kind only while someone subscribes, and tolerates a kind that is not served. Its reads
// also see the hub's own writes without waiting, so no reconciler repeats a write because the watch lags.
package store

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Store reads a kind that is being watched from its cache, and any other from the API server. Its parts
// add the methods that watch (Subscribe, Watch, Peek, Cached) and those that write (Create, Apply, Patch, Delete).
type Store struct {
	*caches
	*writer
}

// New returns a store that watches nothing yet.
func New(cfg *rest.Config, httpClient *http.Client, mapper meta.RESTMapper) (*Store, error) {
	cfg = dynamic.ConfigFor(cfg)
	cfg.GroupVersion = nil
	client, err := rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient)
	if err != nil {
		return nil, err
	}
	c := &caches{
		rest: client, dynamic: dynamic.New(client), mapper: mapper,
		kinds: map[schema.GroupVersionKind]*kindCache{}, deletedCRDs: sets.New[schema.GroupResource](),
	}
	return &Store{c, &writer{rest: client, caches: c, limiter: limiter{limit: concurrentWrites, slowAfter: slowWrite}}}, nil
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
	if k := s.of(gvk); k != nil && k.waitForSync(ctx) {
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
	if k := s.of(gvk); k != nil && k.waitForSync(ctx) {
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
