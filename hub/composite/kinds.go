package composite

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/xcrd"
)

// definedKinds holds each kind that an XRD defines, and whether it is a composite with the hub's spec.fleet.
type definedKinds map[schema.GroupKind]bool

// kinds derives definedKinds from the cached XRDs, and reads each XRD's schema only once.
type kinds struct {
	mu       sync.Mutex
	versions map[string]string
	defined  definedKinds
}

func (k *kinds) current(ctx context.Context, r client.Reader) (definedKinds, error) {
	var xrds v1.CompositeResourceDefinitionList
	if err := r.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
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
		xrd := &xrds.Items[i]
		kind := xrd.CompositeGVK().GroupKind()
		versions[xrd.Name], defined[kind] = xrd.ResourceVersion, k.defined[kind]
		if changed(*xrd) {
			defined[kind] = !xcrd.AuthorDefines(xrd, "spec", "fleet")
		}
		if xrd.OffersClaim() {
			defined[xrd.ClaimGVK().GroupKind()] = false
		}
	}
	k.versions, k.defined = versions, defined
	return defined, nil
}

func (d definedKinds) takesFleet(kind schema.GroupKind) bool { return d[kind] }

// reportsHealth tells Objects, composites and claims, whose conditions the hub writes, from other resources.
func (d definedKinds) reportsHealth(kind schema.GroupVersionKind) bool {
	_, defined := d[kind.GroupKind()]
	return defined || isObject(kind)
}
