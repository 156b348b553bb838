package composite

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A composite is the resource that is being reconciled.
type composite struct {
	ref lineage.Ref
	// item is the composite as the reconcile found it, and object as the API server has it now.
	item   *store.Item
	object *unstructured.Unstructured
}

func (c composite) deleting() bool { return c.object.GetDeletionTimestamp() != nil }

// restored reports whether the composite has been through a restore, or was made again.
func (c composite) restored() bool {
	first := annotation(c.object, keys.AnnotationFirstUID)
	return first != "" && first != string(c.object.GetUID())
}

func (c composite) controllerRef() *metav1.OwnerReference {
	return metav1.NewControllerRef(c.object, c.ref.GroupVersionKind)
}

// owns reports whether a resource was composed by a composite of this name, whatever its UID, and has
// not been retained since.
func (c composite) owns(u *unstructured.Unstructured) bool {
	if annotation(u, removal.AnnotationRetained) != "" {
		return false
	}
	if controller, ok := lineage.Controller(u); ok && controller.ID() != c.ref.ID() {
		return false
	}
	if parent, ok := lineage.Parent(u); ok {
		return parent.ID() == c.ref.ID()
	}
	// It names no parent if Crossplane made it, and a restore stripped its owner reference.
	return lineage.Composed(u) && slices.ContainsFunc(resourceRefs(c.object), hasID(refTo(u).ID()))
}

// A child is a resource that the composite lists, or that names the composite as its parent.
type child struct {
	ref lineage.Ref
	// live is nil if the resource does not exist, or is not this composite's.
	live *unstructured.Unstructured
}

// children has an entry for each of spec.resourceRefs, and then one for each child that is not listed.
type children []child

func (all children) find(id lineage.ID) *child {
	if i := slices.IndexFunc(all, func(c child) bool { return c.ref.ID() == id }); i >= 0 {
		return &all[i]
	}
	return nil
}

// existing returns the resources that exist.
func (all children) existing() (live []*unstructured.Unstructured) {
	for _, c := range all {
		if c.live != nil {
			live = append(live, c.live)
		}
	}
	return live
}

// observeChildren finds a composite's children. It fails unless it can tell for each whether it
// exists, and then returns those that it has found so far.
func observeChildren(ctx context.Context, read *reader, c composite) (found children, _ error) {
	listed := resourceRefs(c.object)
	for _, ref := range slices.Concat(listed, read.indexed.present) {
		next := child{ref: ref}
		if ref.Name != "" { // Crossplane leaves a nameless reference for a template that it skipped.
			if found.find(ref.ID()) != nil {
				continue
			}
			live, err := read.get(ctx, ref)
			if ignoreNotServed(err) != nil {
				return found, err
			}
			if live != nil && c.owns(live) {
				if isOwnConnectionSecret(c.object, live, slices.Contains(listed, ref)) {
					continue
				}
				next.live = live
			}
		}
		if next.live != nil || slices.Contains(listed, ref) {
			found = append(found, next)
		}
	}
	return found, nil
}

// isOwnConnectionSecret tells a Secret that the composite has published, under its present name or an
// earlier one, from a resource that it composes. It owns both. listed says whether resourceRefs has it.
func isOwnConnectionSecret(composite, owned *unstructured.Unstructured, listed bool) bool {
	if owned.GroupVersionKind() != connection.SecretKind || field.Text(owned.Object, "type") != string(connection.SecretType) ||
		owned.GetAnnotations()[keys.AnnotationResourceName] != "" {
		return false
	}
	key, _ := connection.KeyOf(composite)
	return !listed || key == client.ObjectKeyFromObject(owned)
}

func resourceRefs(composite *unstructured.Unstructured) []lineage.Ref {
	entries := field.List(composite.Object, "spec", "resourceRefs")
	refs := make([]lineage.Ref, len(entries))
	for i, e := range entries {
		kind := schema.FromAPIVersionAndKind(field.Text(e, "apiVersion"), field.Text(e, "kind"))
		refs[i] = lineage.Ref{GroupVersionKind: kind, Namespace: field.Text(e, "namespace"), Name: field.Text(e, "name")}
	}
	return refs
}

// claimRef returns the claim of a top composite, in the version that is watched already.
func claimRef(top *unstructured.Unstructured) (lineage.Ref, bool) {
	to := field.Get(top.Object, "spec", "claimRef")
	ref := lineage.Ref{GroupVersionKind: top.GroupVersionKind(), Namespace: field.Text(to, "namespace"), Name: field.Text(to, "name")}
	ref.Kind = field.Text(to, "kind")
	return ref, ref.Name != "" && !xr.Nested(top)
}
