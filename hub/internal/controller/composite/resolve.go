package composite

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// vet decides which rendered resources may be written. A refusal by the fence stops them all.
func (t *turn) vet(ctx context.Context) error {
	t.parts = make([]part, len(t.plan.Resources))
	for i, r := range t.plan.Resources {
		p := &t.parts[i]
		p.Resource = r
		if p.Existing == nil {
			t.restoreName(p.Resource)
		}
		err := t.locate(p.Object)
		if err == nil {
			err = t.pass.Compose(ctx, p.Object)
		}
		if _, defined := t.defined[p.Object.GroupVersionKind().GroupKind()]; err == nil && defined && p.Object.GetNamespace() != "" {
			err = t.pass.Claim(p.Object.GetNamespace())
		}
		if fence.IsRefused(err) {
			return fmt.Errorf("resource %s: %w", p.Name, err)
		}
		if err == nil && p.Existing == nil {
			err = t.claimName(ctx, p)
		}
		if err != nil {
			p.blocked = fmt.Errorf("resource %s: %w", p.Name, err)
		}
	}
	return nil
}

// locate checks that a resource's kind is served, and that it has a namespace exactly if it needs one.
func (t *turn) locate(u *unstructured.Unstructured) error {
	kind := t.served(u.GroupVersionKind())
	u.SetGroupVersionKind(kind)
	namespaced, err := t.resources.Namespaced(kind)
	if errors.Is(err, watched.ErrNotServed) {
		t.waiting.Add(t.ref.ID(), lineage.ID{GroupKind: kind.GroupKind()})
		namespaced, err = t.resources.Namespaced(kind)
	}
	switch {
	case errors.Is(err, watched.ErrNotServed):
		return waitf("waiting for the CRD of %s %s", kind.GroupVersion(), kind.Kind)
	case err != nil:
		return err
	case !namespaced:
		u.SetNamespace("")
	case u.GetNamespace() == "":
		return stallf("%s is namespaced, and metadata.namespace is not set; in Resources mode only a patch can set it", kind.Kind)
	}
	return nil
}

// claimName looks at whatever has the name of a resource that is about to be created.
func (t *turn) claimName(ctx context.Context, p *part) error {
	ref := refTo(p.Object)
	live, err := t.read(ctx, ref)
	if err != nil || live == nil {
		return err
	}
	if t.owns(live) {
		switch c := t.child(ref.ID()); {
		case c == nil:
			t.found = append(t.found, child{ref, live})
		case c.live == nil:
			c.live = live
		}
		// It may be a child that the Composition knew by another name.
		p.Existing = live
		return nil
	}
	if p.inherits = t.mayInherit(live); !p.inherits {
		if err := t.mayAdopt(live); err != nil {
			return err
		}
		p.adopts = !lineage.Composed(live)
	}
	p.Existing = live
	return nil
}

// mayInherit reports whether a resource is retained, or is only waiting for its composite to remove it.
// Behind the fence it passes only between the claims of one namespace.
func (t *turn) mayInherit(live *unstructured.Unstructured) bool {
	if t.pass.Fenced() && live.GetLabels()[keys.LabelClaimNamespace] != t.stored.GetLabels()[keys.LabelClaimNamespace] || refTo(live).ID() == t.ref.ID() {
		return false
	}
	holder, held := lineage.Controller(live)
	return annotation(live, removal.AnnotationRetained) != "" || held && t.h.Gates.Leaving(holder.ID(), refTo(live).ID(), t.waiter())
}

// mayAdopt follows Crossplane in taking a resource that nobody controls, except for a fenced claim,
// which could otherwise take an administrator's resource by guessing its name.
func (t *turn) mayAdopt(live *unstructured.Unstructured) error {
	ref := refTo(live)
	holder, held := lineage.Controller(live)
	if !held {
		holder, held = lineage.Parent(live)
	}
	root := text(live.Object, "metadata", "labels", keys.LabelComposite)
	switch {
	case held:
		return stallf("%s exists already, and %s controls it", ref, holder)
	case ref.ID() == t.ref.ID():
		return stallf("%s would compose itself", ref)
	case dig(live.Object, "spec", "claimRef") != nil && root != "":
		return stallf("%s exists already, and belongs to a claim", ref)
	case lineage.Composed(live) && root != text(t.next.Object, "metadata", "labels", keys.LabelComposite):
		return stallf("%s exists already, and was composed for %s", ref, root)
	case t.pass.Fenced():
		return stallf("%s exists already, and a claim on a hub with Environments takes over nothing that it did not make", ref)
	}
	return nil
}
