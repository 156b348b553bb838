// Package pause finds the paused claim or composite above a resource. A pause is read where it was
// set and never copied down, so it outlasts a restart, and ending it ends no other.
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

// maxDepth is above the limit on nesting, and ends a cycle.
const maxDepth = 32

// Asked reports whether the resource itself has the annotation.
func Asked(o metav1.Object) bool { return o.GetAnnotations()[keys.AnnotationPaused] == "true" }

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
		if e.Before == nil || e.After == nil || linkOf(e.Before) != linkOf(e.After) {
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

// A link is what an answer depends on, of each resource on the way up.
type link struct {
	paused        bool
	parent, claim string
}

func linkOf(item *store.Item) link {
	return link{Asked(item), item.Annotations[lineage.AnnotationParent], item.Labels[keys.LabelClaimName]}
}

// Above returns the nearest paused composite or claim above a resource, or nil.
func (f *Finder) Above(ctx context.Context, subject lineage.ID, item *store.Item) (*lineage.Ref, error) {
	for range maxDepth {
		ref, ok := holderOf(item)
		if !ok {
			break
		}
		f.waiting.Add(subject, ref.ID())
		var err error
		if item, err = f.get(ctx, ref); item == nil {
			return nil, err
		}
		if Asked(item) {
			return &ref, nil
		}
	}
	return nil, nil
}

// Forget drops a resource that is gone.
func (f *Finder) Forget(subject lineage.ID) { f.waiting.Forget(subject) }

// holderOf returns the composite that composed a resource, or the claim of a top composite.
func holderOf(item *store.Item) (lineage.Ref, bool) {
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

// get returns nil for what does not exist. A composite that writes nothing leaves its children naming
// the version that it had, which its XRD may have stopped serving.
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
