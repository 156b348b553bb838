// Package pause finds the paused claim or composite above a resource. The annotation is read where it
// was set and never copied to the resources below. So a pause outlasts a restart of the hub, and ending
// one does not end a pause that was set further down. Start at Finder.Above.
package pause

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// maxDepth ends a walk through a cycle of parents. It is above the limit on nested composites.
const maxDepth = 32

// Requested reports whether the resource itself has the annotation crossplane.io/paused.
func Requested(o metav1.Object) bool { return o.GetAnnotations()[keys.AnnotationPaused] == "true" }

// A Finder answers one controller from the hub's caches.
type Finder struct {
	cached    client.Reader
	resources *watched.Set
	waiting   waiters.Set[lineage.ID, lineage.ID]
}

// NewFinder returns a Finder that lasts until ctx ends. It calls wake, which must not block, for a
// resource whose last answer may have changed.
func NewFinder(ctx context.Context, h *host.Host, wake func(lineage.ID)) (*Finder, error) {
	f := &Finder{cached: h.Client}
	f.resources = watched.New(ctx, h.Store, func(e watched.Event) {
		if e.Before == nil || e.After == nil || relevantFieldsOf(e.Before) != relevantFieldsOf(e.After) {
			f.waiting.Wake(e.ID, wake)
		}
	})
	return f, changes.Follow(ctx, h.Manager.GetCache(), &v1.CompositeResourceDefinition{}, func(before, after *v1.CompositeResourceDefinition) {
		// The version that has been watched may no longer be served.
		if before == nil || after == nil || before.ServedCompositeGVK() == after.ServedCompositeGVK() {
			return
		}
		f.resources.Watch(after.ServedCompositeGVK())
		if claim := after.ServedClaimGVK(); !claim.Empty() {
			f.resources.Watch(claim)
		}
	})
}

// relevantFields are those of an ancestor that an answer depends on.
type relevantFields struct {
	paused        bool
	parent, claim string
}

func relevantFieldsOf(item *store.Item) relevantFields {
	return relevantFields{Requested(item), item.Annotations[lineage.AnnotationParent], item.Labels[keys.LabelClaimName]}
}

// Above returns the nearest paused composite or claim above a resource, or nil.
func (f *Finder) Above(ctx context.Context, subject lineage.ID, item *store.Item) (*lineage.Ref, error) {
	for range maxDepth {
		ref, ok := parentOf(item)
		if !ok {
			break
		}
		f.waiting.Add(subject, ref.ID())
		var err error
		if item, err = f.get(ctx, ref); item == nil {
			return nil, err
		}
		if Requested(item) {
			return &ref, nil
		}
	}
	return nil, nil
}

// Forget drops a resource that is gone.
func (f *Finder) Forget(subject lineage.ID) { f.waiting.Forget(subject) }

// parentOf returns the composite that composed a resource, or the claim of a top composite.
func parentOf(item *store.Item) (lineage.Ref, bool) {
	if lineage.Composed(item) {
		return lineage.Parent(item)
	}
	var composite struct {
		Spec struct {
			ClaimRef lineage.Reference `json:"claimRef"`
		} `json:"spec"`
	}
	if item.Labels[keys.LabelClaimName] == "" || xr.Nested(item) || item.Decode(&composite) != nil {
		return lineage.Ref{}, false
	}
	claim := composite.Spec.ClaimRef.Ref()
	claim.GroupVersionKind = item.GroupVersionKind().GroupVersion().WithKind(claim.Kind) // the version that is watched already
	return claim, claim.Name != ""
}

// get returns nil for what does not exist. A paused composite does not update its children, so they may
// name a version of it that its XRD has stopped serving. It is then read at the version that is served.
func (f *Finder) get(ctx context.Context, ref lineage.Ref) (*store.Item, error) {
	item, err := f.resources.Get(ctx, ref)
	if item != nil || err != nil && !errors.Is(err, watched.ErrNotServed) {
		return item, err
	}
	var xrds v1.CompositeResourceDefinitionList
	if err := f.cached.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list XRDs: %w", err)
	}
	for i := range xrds.Items {
		for _, kind := range []schema.GroupVersionKind{xrds.Items[i].ServedCompositeGVK(), xrds.Items[i].ServedClaimGVK()} {
			if kind.GroupKind() == ref.GroupKind() && kind.Version != ref.Version {
				ref.GroupVersionKind = kind
				return f.resources.Get(ctx, ref)
			}
		}
	}
	return nil, nil
}
