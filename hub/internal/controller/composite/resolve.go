package composite

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/render"
)

// A desired is a rendered resource, and what became of it.
type desired struct {
	render.Resource
	takeover takeover
	// err says why it cannot be written now, or why its write failed.
	err error
	// created is set if this reconcile made it.
	created bool
}

func (d *desired) exists() bool { return d.Existing != nil }

// renderChanged reports whether the resource is new, or was last applied from another render.
func (d *desired) renderChanged() bool {
	return !d.exists() || annotation(d.Existing, keys.AnnotationRendered) != annotation(d.Object, keys.AnnotationRendered)
}

// A takeover says how a resource that exists becomes the composite's, where that takes more than an apply.
type takeover int

const (
	noTakeover takeover = iota
	adopt               // no composite made it
	inherit             // it is retained, or another composite has let it go
)

// A resolver matches rendered resources with the hub: their kinds, the fence, and what has their names.
type resolver struct {
	read      *reader
	pass      *fence.Checker
	composite composite
	// root names the outermost composite.
	root string
	// found gains the children that the composite had lost track of.
	found *children
	// isLeaving reports whether a child is only waiting for its holder to remove it.
	isLeaving func(holder, child lineage.ID) bool
}

// all resolves each resource. A refusal by the fence stops them all, and any other error only its own.
func (r resolver) all(ctx context.Context, rendered []render.Resource) ([]*desired, error) {
	resources, recorded := make([]*desired, len(rendered)), recordedNames(r.composite)
	for i, resource := range rendered {
		d := &desired{Resource: resource}
		// A missing child gets its earlier name back, unless the Composition names it.
		if name := recorded[d.Name]; !d.exists() && name != "" && hasDerivedName(r.composite, d) {
			d.Object.SetName(name)
		}
		err := r.check(ctx, d.Object)
		if fence.IsRefused(err) {
			return nil, fmt.Errorf("resource %s: %w", d.Name, err)
		}
		if err == nil && !d.exists() {
			err = r.findExisting(ctx, d)
		}
		if err != nil {
			d.err = fmt.Errorf("resource %s: %w", d.Name, err)
		}
		resources[i] = d
	}
	return resources, nil
}

// check gives a resource the version that is served, and a namespace only if its kind has them.
// It fails unless the resource can be written, and the fence allows it.
func (r resolver) check(ctx context.Context, u *unstructured.Unstructured) error {
	kind := r.read.servedKind(u.GroupVersionKind())
	u.SetGroupVersionKind(kind)
	switch namespaced, err := r.read.namespaced(kind); {
	case errors.Is(err, watched.ErrNotServed):
		return blocked.Waitingf("waiting for the CRD of %s %s", kind.GroupVersion(), kind.Kind)
	case err != nil:
		return err
	case !namespaced:
		u.SetNamespace("")
	case u.GetNamespace() == "":
		return stalledf("%s is namespaced, and metadata.namespace is not set; in Resources mode only a patch can set it", kind.Kind)
	}
	if err := r.pass.CheckCompose(ctx, u); err != nil || !r.read.kinds.has(kind.GroupKind()) || u.GetNamespace() == "" {
		return err
	}
	return r.pass.CheckClaim(u.GetNamespace())
}

// findExisting looks for whatever has the name of a resource that is about to be created.
func (r resolver) findExisting(ctx context.Context, d *desired) error {
	ref := refTo(d.Object)
	live, err := r.read.get(ctx, ref)
	if err != nil || live == nil {
		return err
	}
	// One of the composite's own may be a child that the Composition knew by another name.
	switch known := r.found.find(ref.ID()); {
	case !r.composite.owns(live):
		if d.takeover, err = decideTakeover(r.composite, r.root, live, r.pass.Fenced(), r.isLeaving); err != nil {
			return err
		}
	case known == nil:
		*r.found = append(*r.found, child{ref, live})
	case known.live == nil:
		known.live = live
	}
	d.Existing = live
	return nil
}

// decideTakeover says whether a composite may take a resource that is not its own, and how.
//
// A retained or leaving resource is inherited, but behind the fence only between the claims of one
// namespace. As in Crossplane, one that nobody controls is adopted, except by a fenced claim, which
// could otherwise take an administrator's resource by guessing its name.
func decideTakeover(c composite, root string, live *unstructured.Unstructured, fenced bool, isLeaving func(holder, child lineage.ID) bool) (takeover, error) {
	ref, liveRoot := refTo(live), rootName(live)
	isSelf := ref.ID() == c.ref.ID()
	holder, held := lineage.Controller(live)
	acrossFence := fenced && live.GetLabels()[keys.LabelClaimNamespace] != c.object.GetLabels()[keys.LabelClaimNamespace]
	if !acrossFence && !isSelf && (annotation(live, removal.AnnotationRetained) != "" || held && isLeaving(holder.ID(), ref.ID())) {
		return inherit, nil
	}
	if !held {
		holder, held = lineage.Parent(live)
	}
	switch {
	case held:
		return noTakeover, stalledf("%s exists already, and %s controls it", ref, holder)
	case isSelf:
		return noTakeover, stalledf("%s would compose itself", ref)
	case field.Get(live.Object, "spec", "claimRef") != nil && liveRoot != "":
		return noTakeover, stalledf("%s exists already, and belongs to a claim", ref)
	case lineage.Composed(live) && liveRoot != root:
		return noTakeover, stalledf("%s exists already, and was composed for %s", ref, liveRoot)
	case fenced:
		return noTakeover, stalledf("%s exists already, and a claim on a hub with Environments takes over nothing that it did not make", ref)
	case lineage.Composed(live):
		return noTakeover, nil
	}
	return adopt, nil
}
