package composite

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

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

func (d definedKinds) isClaim(kind schema.GroupKind) bool { return d[kind].isClaim }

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
