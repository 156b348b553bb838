package composite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// A child is a resource that the composite lists, or that names the composite as its parent.
type child struct {
	ref lineage.Ref
	// live is nil if the resource does not exist, or is not this composite's.
	live *unstructured.Unstructured
}

// observe finds the composite's children. It fails unless it can tell for each whether it exists.
func (t *turn) observe(ctx context.Context) error {
	for _, ref := range slices.Concat(t.listed, t.children) {
		if ref.Name != "" && t.child(ref.ID()) != nil {
			continue
		}
		c := child{ref: ref}
		if ref.Name != "" { // Crossplane leaves a nameless reference for a template that it skipped.
			live, err := t.read(ctx, ref)
			if err != nil && !errors.Is(err, watched.ErrNotServed) {
				return err
			}
			if live != nil && t.owns(live) {
				c.live = live
			}
		}
		if c.live != nil || slices.Contains(t.listed, ref) {
			t.found = append(t.found, c)
		}
	}
	return nil
}

// read returns a resource or nil. Unless it names the composite as its parent, and so wakes it
// anyway, the composite is woken when it changes.
func (t *turn) read(ctx context.Context, ref lineage.Ref) (*unstructured.Unstructured, error) {
	ref.GroupVersionKind = t.served(ref.GroupVersionKind)
	if !slices.ContainsFunc(t.children, is(ref.ID())) {
		t.waiting.Add(t.ref.ID(), ref.ID())
	}
	item, err := t.resources.Get(ctx, ref)
	if errors.Is(err, watched.ErrNotServed) {
		t.waiting.Add(t.ref.ID(), lineage.ID{GroupKind: ref.GroupKind()})
		item, err = t.resources.Get(ctx, ref)
	}
	if err != nil || item == nil {
		return nil, err
	}
	return item.Unstructured(), nil
}

// served is definedKinds.served, and has the composite woken when the answer may change.
func (t *turn) served(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if _, defined := t.defined[kind.GroupKind()]; defined {
		t.waiting.Add(t.ref.ID(), definitionOf(kind.Group))
	}
	return t.defined.served(kind)
}

func (t *turn) child(id lineage.ID) *child {
	if i := slices.IndexFunc(t.found, func(c child) bool { return c.ref.ID() == id }); i >= 0 {
		return &t.found[i]
	}
	return nil
}

// owns reports whether a resource was composed by a composite of this name, whatever its UID, and has
// not been retained since.
func (t *turn) owns(u *unstructured.Unstructured) bool {
	if annotation(u, removal.AnnotationRetained) != "" {
		return false
	}
	if controller, ok := lineage.Controller(u); ok && controller.ID() != t.ref.ID() {
		return false
	}
	if parent, ok := lineage.Parent(u); ok {
		return parent.ID() == t.ref.ID()
	}
	// Crossplane made it, and a restore stripped its owner.
	return lineage.Composed(u) && slices.ContainsFunc(t.listed, is(refTo(u).ID()))
}

// reclaim points owner references that a restore left stale or stripped at this composite, before
// the garbage collector finds them. A child that it has found must stay as it is: the stale
// reference is what tells its controller to delete nothing.
func (t *turn) reclaim(ctx context.Context) error {
	confirmed := false
	for i, c := range t.found {
		if c.live == nil || c.live.GetDeletionTimestamp() != nil || metav1.IsControlledBy(c.live, t.stored) {
			continue
		}
		if !confirmed {
			// Orphaning strips owners too, and the cache may not show that deletion yet.
			live, err := t.liveMetadata(ctx, t.ref)
			if err != nil {
				return err
			}
			if live == nil || live.ResourceVersion != t.stored.GetResourceVersion() {
				return errStale
			}
			confirmed = true
		}
		var err error
		if t.found[i].live, err = t.setController(ctx, c.live, new(t.ownerReference())); err != nil {
			t.found[i].live = c.live
			return err
		}
	}
	return nil
}

func (t *turn) ownerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(t.stored, t.kind)
}

// setController replaces a child's controller, or removes it. The child's parent is recorded either way.
func (t *turn) setController(ctx context.Context, u *unstructured.Unstructured, controller *metav1.OwnerReference) (*unstructured.Unstructured, error) {
	owners := lineage.WithoutController(u)
	if controller != nil {
		owners = append(owners, *controller)
	}
	annotations := map[string]any{lineage.AnnotationParent: t.ref.Mark(), removal.AnnotationRetained: nil}
	if first := annotation(t.stored, keys.AnnotationFirstUID); first != "" {
		annotations[lineage.AnnotationParentUID] = first
	}
	patched, err := t.patchMetadata(ctx, u, map[string]any{"ownerReferences": owners, "annotations": annotations})
	if err != nil {
		return nil, fmt.Errorf("set the owner of %s: %w", refTo(u), err)
	}
	return patched, nil
}
