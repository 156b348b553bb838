package claimtree

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Unreadable is the error of a reader that may not or cannot read a resource. The tree then lists it with this message.
type Unreadable string

func (u Unreadable) Error() string { return string(u) }

// Read returns a composite and all that descends from it.
func Read(ctx context.Context, read descendants.Reader, composite *unstructured.Unstructured) (*Node, error) {
	return descend(ctx, read, composite, map[types.UID]bool{})
}

func descend(ctx context.Context, read descendants.Reader, u *unstructured.Unstructured, seen map[types.UID]bool) (*Node, error) {
	n := Of(u)
	if seen[u.GetUID()] || n.IsObject() {
		return n, nil
	}
	seen[u.GetUID()] = true
	n.Spoke = xr.SpokeOf(u)
	for _, entry := range field.List(u.Object, "spec", "resourceRefs") {
		ref := &unstructured.Unstructured{Object: field.Map(entry)}
		key := types.NamespacedName{Namespace: field.Text(ref.Object, "namespace"), Name: field.Text(ref.Object, "name")}
		if key.Name == "" {
			continue
		}
		child := &Node{Kind: ref.GetKind(), Namespace: key.Namespace, Name: key.Name}
		composed, err := read(ctx, ref.GroupVersionKind(), key)
		switch why, unreadable := errors.AsType[Unreadable](err); {
		case unreadable:
			child.Message, child.Unread = string(why), true
		case err != nil:
			return nil, err
		case composed == nil:
			child.Message, child.severity = "it does not exist", severityWaiting
		default:
			if child, err = descend(ctx, read, composed, seen); err != nil {
				return nil, err
			}
		}
		n.Children = append(n.Children, child)
	}
	// A parent's conditions repeat those of a child whose render is empty, and only the child is Held.
	n.Held = xr.HoldsEmptyRender(u) && !slices.ContainsFunc(n.Children, func(child *Node) bool { return child.resource != nil && xr.HoldsEmptyRender(child.resource) })
	return n, nil
}

// Of returns the node of one resource on the hub. An Object's has its resource on the spoke as its one child.
func Of(u *unstructured.Unstructured) *Node {
	n := &Node{Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Conditions: ConditionsOf(u), severity: severityOf(u), resource: u}
	if n.IsObject() {
		n.attachTarget(targetOf(u))
	}
	return n
}

// attachTarget puts the resource on the spoke below its Object. Health and drift are the resource's, unless it could not be applied.
func (n *Node) attachTarget(resource *Node) {
	resource.Healthy, resource.Drifted = n.Healthy, n.Drifted
	if n.Synced == metav1.ConditionTrue {
		resource.Message, resource.severity = n.Message, n.severity
	}
	n.Spoke, n.Children = resource.Spoke, []*Node{resource}
}

// targetOf names an Object's resource. References may have changed the name that is in the manifest.
func targetOf(object *unstructured.Unstructured) *Node {
	at := func(path ...string) string {
		return cmp.Or(field.Text(object.Object, append([]string{"status", "atProvider", "manifest"}, path...)...),
			field.Text(object.Object, append([]string{"spec", "forProvider", "manifest"}, path...)...))
	}
	return &Node{
		Kind: at("kind"), Namespace: at("metadata", "namespace"), Name: cmp.Or(at("metadata", "name"), object.GetName()),
		Spoke: cmp.Or(field.Text(object.Object, "spec", "providerConfigRef", "name"), "default"),
	}
}
