package claimtree

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/internal/holdings"
	"github.com/axle-hub/axle/internal/lookup"
)

// Unreadable is the error of a reader that has no way to a resource. The tree then has it by name, with this message.
type Unreadable string

func (u Unreadable) Error() string { return string(u) }

// Read returns a composite and all that descends from it.
func Read(ctx context.Context, read holdings.Reader, composite *unstructured.Unstructured) (*Node, error) {
	return walk{read, map[types.UID]bool{}}.descend(ctx, composite)
}

type walk struct {
	read holdings.Reader
	seen map[types.UID]bool
}

func (w walk) descend(ctx context.Context, u *unstructured.Unstructured) (*Node, error) {
	n := Of(u)
	if w.seen[u.GetUID()] || n.IsObject() {
		return n, nil
	}
	w.seen[u.GetUID()] = true
	n.Spoke = lookup.SpokeOf(u)
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "resourceRefs")
	refs, _ := field.([]any)
	for _, entry := range refs {
		fields, _ := entry.(map[string]any)
		ref := &unstructured.Unstructured{Object: fields}
		key := types.NamespacedName{Namespace: lookup.Text(ref, "namespace"), Name: lookup.Text(ref, "name")}
		if key.Name == "" {
			continue
		}
		child := &Node{Kind: ref.GetKind(), Namespace: key.Namespace, Name: key.Name}
		composed, err := w.read(ctx, ref.GroupVersionKind(), key)
		switch why, unreadable := errors.AsType[Unreadable](err); {
		case unreadable:
			child.Message, child.Unread = string(why), true
		case err != nil:
			return nil, err
		case composed == nil:
			child.Message, child.gravity = "it does not exist", passing
		default:
			if child, err = w.descend(ctx, composed); err != nil {
				return nil, err
			}
		}
		n.Children = append(n.Children, child)
	}
	// A parent repeats the reason of a child that is held.
	n.Held = lookup.Held(u) && !slices.ContainsFunc(n.Children, func(child *Node) bool { return child.resource != nil && lookup.Held(child.resource) })
	return n, nil
}

// Of returns the node of one resource on the hub. An Object's has its resource on the spoke as its one child.
func Of(u *unstructured.Unstructured) *Node {
	n := &Node{Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Conditions: ConditionsOf(u), gravity: gravityOf(u), resource: u}
	if n.IsObject() {
		n.hang(targetOf(u))
	}
	return n
}

// hang puts the resource below its Object. Health and drift are the resource's, unless it could not be applied.
func (n *Node) hang(resource *Node) {
	resource.Healthy, resource.Drifted = n.Healthy, n.Drifted
	if n.Synced == metav1.ConditionTrue {
		resource.Message, resource.gravity = n.Message, n.gravity
	}
	n.Spoke, n.Children = resource.Spoke, []*Node{resource}
}

// targetOf names an Object's resource. References may have changed the name that is in the manifest.
func targetOf(object *unstructured.Unstructured) *Node {
	field := func(path ...string) string {
		return cmp.Or(lookup.Text(object, append([]string{"status", "atProvider", "manifest"}, path...)...),
			lookup.Text(object, append([]string{"spec", "forProvider", "manifest"}, path...)...))
	}
	return &Node{
		Kind: field("kind"), Namespace: field("metadata", "namespace"), Name: cmp.Or(field("metadata", "name"), object.GetName()),
		Spoke: cmp.Or(lookup.Text(object, "spec", "providerConfigRef", "name"), "default"),
	}
}
