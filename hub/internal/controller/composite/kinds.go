package composite

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// definedKinds holds each kind that an XRD defines.
type definedKinds map[schema.GroupKind]definedKind

type definedKind struct {
	// xrd has the spec that is served.
	xrd *v1.CompositeResourceDefinition
	// takesFleet is set for a composite with the hub's spec.fleet.
	takesFleet, isClaim bool
}

// kinds derives definedKinds from the cached XRDs, and reads each XRD's schema only once.
type kinds struct {
	mu       sync.Mutex
	versions map[string]string
	defined  definedKinds
}

func (k *kinds) current(ctx context.Context, h *host.Host) (definedKinds, error) {
	var xrds v1.CompositeResourceDefinitionList
	if err := h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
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
			xrd, err := served.Definition(ctx, h.Reader, latest)
			if err != nil {
				return nil, err
			}
			composite = definedKind{xrd: xrd, takesFleet: !xcrd.AuthorDefines(xrd, "spec", "fleet")}
		}
		versions[latest.Name], defined[kind] = latest.ResourceVersion, composite
		if composite.xrd.OffersClaim() {
			defined[composite.xrd.ClaimGVK().GroupKind()] = definedKind{xrd: composite.xrd, isClaim: true}
		}
	}
	k.versions, k.defined = versions, defined
	return defined, nil
}

func (d definedKinds) takesFleet(kind schema.GroupKind) bool { return d[kind].takesFleet }

func (d definedKinds) isClaim(kind schema.GroupKind) bool { return d[kind].isClaim }

// reportsHealth tells Objects, composites and claims, whose conditions the hub writes, from other resources.
func (d definedKinds) reportsHealth(kind schema.GroupVersionKind) bool {
	_, defined := d[kind.GroupKind()]
	return defined || isObject(kind)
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

// definitionOf is the topic of the XRDs of a group.
func definitionOf(group string) lineage.ID {
	return lineage.ID{GroupKind: v1.GroupVersion.WithKind(v1.CompositeResourceDefinitionKind).GroupKind(), Name: group}
}
