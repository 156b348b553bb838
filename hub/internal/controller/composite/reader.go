package composite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// A reader reads the hub's caches for one reconcile, and has the composite woken when what it read
// changes. It registers each dependency before the read, so that no change is missed.
type reader struct {
	subject      lineage.ID
	resources    *watched.Set
	cache        client.Reader
	store        *store.Store
	dependencies *waiters.Set[lineage.ID, lineage.ID]
	kinds        definedKinds
	indexed      indexedChildren
	// secrets are the values of the Secrets that have been read, which no message may show.
	secrets *redact.Secrets
}

func (r *reader) dependOn(id lineage.ID) { r.dependencies.Add(r.subject, id) }

// servedKind is definedKinds.served, and has the composite woken when the answer may change.
func (r *reader) servedKind(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if r.kinds.has(kind.GroupKind()) {
		r.dependOn(definitionsTopic(kind.Group))
	}
	return r.kinds.served(kind)
}

// get returns a resource, or nil if there is none.
func (r *reader) get(ctx context.Context, ref lineage.Ref) (*unstructured.Unstructured, error) {
	ref.GroupVersionKind = r.servedKind(ref.GroupVersionKind)
	if !slices.ContainsFunc(r.indexed.present, hasID(ref.ID())) { // A child wakes its parent anyway.
		r.dependOn(ref.ID())
	}
	item, err := r.resources.Get(ctx, ref)
	if errors.Is(err, watched.ErrNotServed) {
		r.dependOn(lineage.ID{GroupKind: ref.GroupKind()})
		item, err = r.resources.Get(ctx, ref)
	}
	if err != nil || item == nil {
		return nil, err
	}
	return item.Unstructured(), nil
}

// namespaced reports whether a kind is namespaced. If that is not known, the kind's arrival wakes the composite.
func (r *reader) namespaced(kind schema.GroupVersionKind) (bool, error) {
	if namespaced, err := r.resources.Namespaced(kind); err == nil {
		return namespaced, nil
	}
	r.dependOn(lineage.ID{GroupKind: kind.GroupKind()})
	return r.resources.Namespaced(kind)
}

// list returns the resources that a render selects, sorted by namespace and name.
func (r *reader) list(ctx context.Context, kind schema.GroupVersionKind, selector render.Selector) ([]*store.Item, error) {
	if namespaced, err := r.namespaced(kind); err != nil {
		return nil, err
	} else if !namespaced {
		selector.Namespace = ""
	}
	if selector.Name != "" {
		ref := lineage.Ref{GroupVersionKind: kind, Namespace: selector.Namespace, Name: selector.Name}
		r.dependOn(ref.ID())
		item, err := r.resources.Get(ctx, ref)
		if item == nil {
			return nil, err
		}
		return []*store.Item{item}, nil
	}
	r.dependOn(lineage.ID{GroupKind: kind.GroupKind()})
	all, err := r.resources.List(ctx, kind)
	wanted := labels.SelectorFromValidatedSet(selector.Labels)
	all = slices.DeleteFunc(all, func(item *store.Item) bool {
		return !wanted.Matches(labels.Set(item.Labels)) || (selector.Namespace != "" && item.Namespace != selector.Namespace)
	})
	slices.SortFunc(all, func(a, b *store.Item) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all, err
}

// secret is secretFrom the manager's cache.
func (r *reader) secret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	return r.secretFrom(key, func(into *corev1.Secret) error { return r.cache.Get(ctx, key, into) })
}

// secretFrom returns the Secret that get reads, or nil if there is none, and learns its values for redaction.
func (r *reader) secretFrom(key client.ObjectKey, get func(into *corev1.Secret) error) (*corev1.Secret, error) {
	r.dependOn(lineage.ID{GroupKind: connection.SecretKind.GroupKind(), Namespace: key.Namespace, Name: key.Name})
	secret := &corev1.Secret{}
	if err := get(secret); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	r.secrets.LearnData(secret.Data)
	return secret, nil
}

// revision returns a CompositionRevision that must exist. It belongs to the cache.
func (r *reader) revision(ctx context.Context, name string) (*v1.CompositionRevision, error) {
	revision := &v1.CompositionRevision{}
	if err := r.cache.Get(ctx, client.ObjectKey{Name: name}, revision, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return nil, stalledf("CompositionRevision %s does not exist", name)
	} else if err != nil {
		return nil, fmt.Errorf("read CompositionRevision %s: %w", name, err)
	}
	return revision, nil
}

// definedKinds holds each kind that an XRD defines.
type definedKinds map[schema.GroupKind]definedKind

type definedKind struct {
	// xrd has the spec that is served.
	xrd *v1.CompositeResourceDefinition
	// hasFleet is set for a composite whose spec.fleet is the hub's, and not a field of the XRD's author.
	hasFleet, isClaim bool
}

// A kindCache derives definedKinds from the cached XRDs, and reads each XRD's schema only once.
type kindCache struct {
	mu sync.Mutex
	// versions holds the resourceVersion of each XRD that defined was derived from.
	versions map[string]string
	defined  definedKinds
}

func (k *kindCache) get(ctx context.Context, cache, live client.Reader) (definedKinds, error) {
	var xrds v1.CompositeResourceDefinitionList
	if err := cache.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list XRDs: %w", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	changed := func(xrd v1.CompositeResourceDefinition) bool { return k.versions[xrd.Name] != xrd.ResourceVersion }
	if len(xrds.Items) == len(k.versions) && !slices.ContainsFunc(xrds.Items, changed) {
		return k.defined, nil
	}
	versions, defined := map[string]string{}, definedKinds{}
	for i := range xrds.Items {
		latest := &xrds.Items[i]
		kind := latest.CompositeGVK().GroupKind()
		composite := k.defined[kind]
		if changed(*latest) {
			xrd, err := served.Definition(ctx, live, latest)
			if err != nil {
				return nil, err
			}
			composite = definedKind{xrd: xrd, hasFleet: !xcrd.AuthorDefines(xrd, "spec", "fleet")}
		}
		versions[latest.Name], defined[kind] = latest.ResourceVersion, composite
		if composite.xrd.OffersClaim() {
			defined[composite.xrd.ClaimGVK().GroupKind()] = definedKind{xrd: composite.xrd, isClaim: true}
		}
	}
	k.versions, k.defined = versions, defined
	return defined, nil
}

func (d definedKinds) has(kind schema.GroupKind) bool { return d[kind].xrd != nil }

func (d definedKinds) hasFleet(kind schema.GroupKind) bool { return d[kind].hasFleet }

// reportsHealth tells Objects, composites and claims, whose conditions the hub writes, from other resources.
func (d definedKinds) reportsHealth(kind schema.GroupVersionKind) bool {
	return d.has(kind.GroupKind()) || isObject(kind)
}

// served returns the kind at which a nested composite or claim is read and written. A Composition may
// name a version that the XRD has yet to get, or has stopped serving.
func (d definedKinds) served(kind schema.GroupVersionKind) schema.GroupVersionKind {
	xrd := d[kind.GroupKind()].xrd
	if xrd != nil && xrd.SharesSchema() && !xrd.Serves(kind.Version) {
		kind.Version = xrd.CompositeGVK().Version
	}
	return kind
}
