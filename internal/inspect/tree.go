package inspect

import (
	"cmp"
	"context"
	"iter"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/retained"
	"github.com/axle-hub/axle/internal/sheet"
)

// Node is a claim, a composite, a composed resource, or an Object's resource on a spoke.
type Node struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Spoke     string `json:"spoke,omitempty"`

	Conditions `json:",inline"`
	// RootCause is set where the trouble starts.
	RootCause bool `json:"rootCause,omitempty"`
	// Held is set on a composite whose own render has turned empty.
	Held bool `json:"held,omitempty"`
	// Retained names the RetainedResource of a resource that the claim has let go.
	Retained string  `json:"retained,omitempty"`
	Children []*Node `json:"children,omitempty"`

	gravity  gravity
	resource *unstructured.Unstructured
	notices  notices
}

// Resource returns what was read from the hub, or nil for what is on a spoke or could not be read.
func (n *Node) Resource() *unstructured.Unstructured { return n.resource }

// IsObject reports whether the node is an Object that was read.
func (n *Node) IsObject() bool {
	return n.resource != nil && n.resource.GroupVersionKind().GroupKind() == kubernetesv1alpha2.ObjectKind.GroupKind()
}

// ReadTree returns the claim, all that descends from it, and what is retained of it.
func ReadTree(ctx context.Context, h lookup.Hub, claim lookup.Claim) (*Node, error) {
	copies, err := h.Copies(ctx, claim)
	if err != nil {
		return nil, err
	}
	w, root := newWalk(h, claim.Descendants()), nodeOf(claim.Unstructured)
	for _, composite := range copies {
		child, err := w.descend(ctx, composite)
		if err != nil {
			return nil, err
		}
		root.Children = append(root.Children, child)
	}
	root.markCauses()
	if lookup.Held(claim.Unstructured) {
		root.notices.addHeld(claim.Unstructured)
	}
	records, err := retained.Visible(ctx, h, retained.Filter{Namespace: claim.GetNamespace()})
	for _, r := range records {
		if r.Of(claim) {
			root.notices.addRetained(r)
			root.Children = append(root.Children, &Node{Kind: r.Resource.Kind, Namespace: r.Resource.Namespace, Name: r.Resource.Name, Spoke: r.Spoke, Retained: r.Name})
		}
	}
	return root, err
}

// ReadCompositeTree returns a composite that has no claim, and all that descends from it.
func ReadCompositeTree(ctx context.Context, h lookup.Hub, composite *unstructured.Unstructured) (*Node, error) {
	return newWalk(h, client.MatchingLabels{keys.LabelComposite: composite.GetName()}).descend(ctx, composite)
}

// A walk lists each kind once, so that a claim with a thousand copies takes no more requests than one with one.
type walk struct {
	hub         lookup.Hub
	descendants client.MatchingLabels
	listed      map[schema.GroupVersionKind]map[types.NamespacedName]*unstructured.Unstructured
	seen        map[types.UID]bool
}

func newWalk(h lookup.Hub, descendants client.MatchingLabels) walk {
	return walk{h, descendants, map[schema.GroupVersionKind]map[types.NamespacedName]*unstructured.Unstructured{}, map[types.UID]bool{}}
}

func (w walk) descend(ctx context.Context, u *unstructured.Unstructured) (*Node, error) {
	n := nodeOf(u)
	if w.seen[u.GetUID()] {
		return n, nil
	}
	w.seen[u.GetUID()] = true
	if n.IsObject() {
		return objectNode(n, u), nil
	}
	n.Spoke = lookup.SpokeOf(u)
	refs, _, _ := unstructured.NestedSlice(u.Object, "spec", "resourceRefs")
	for _, entry := range refs {
		fields, _ := entry.(map[string]any)
		ref := &unstructured.Unstructured{Object: fields}
		key := types.NamespacedName{Namespace: lookup.Text(ref, "namespace"), Name: lookup.Text(ref, "name")}
		if key.Name == "" {
			continue
		}
		child := &Node{Kind: ref.GetKind(), Namespace: key.Namespace, Name: key.Name}
		switch composed, err := w.read(ctx, ref.GroupVersionKind(), key); {
		case apierrors.IsForbidden(err):
			child.Message = "you may not read it"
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

func (w walk) read(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
	if w.listed[kind] == nil {
		w.listed[kind] = map[types.NamespacedName]*unstructured.Unstructured{}
		err := w.hub.Each(ctx, kind, func(u *unstructured.Unstructured) error {
			w.listed[kind][types.NamespacedName{Namespace: u.GetNamespace(), Name: u.GetName()}] = u
			return nil
		}, w.descendants)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	if u := w.listed[kind][key]; u != nil {
		return u, nil
	}
	return w.hub.Read(ctx, kind, key)
}

func nodeOf(u *unstructured.Unstructured) *Node {
	return &Node{Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Conditions: conditionsOf(u), gravity: gravityOf(u), resource: u}
}

// objectNode hangs the resource below its Object. Health and drift are the resource's, unless it could not be applied.
func objectNode(n *Node, object *unstructured.Unstructured) *Node {
	resource := targetOf(object)
	resource.Healthy, resource.Drifted = n.Healthy, n.Drifted
	if n.Synced == metav1.ConditionTrue {
		resource.Message, resource.gravity = n.Message, n.gravity
	}
	n.Spoke, n.Children = resource.Spoke, []*Node{resource}
	return n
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

// Title is the kind and the name.
func (n *Node) Title() string { return n.Kind + " " + path.Join(n.Namespace, n.Name) }

// All yields the node and its descendants.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for queue := []*Node{n}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Children...)
		}
	}
}

// Write prints the tree. A message stands only where no descendant has one, or the trouble starts.
func (n *Node) Write(s sheet.Sheet) {
	s.Header("RESOURCE", "SPOKE", "SYNCED", "READY", "HEALTHY", "DRIFTED", "MESSAGE")
	n.write(s, "", "")
	n.notices.write(s)
}

func (n *Node) write(s sheet.Sheet, branch, indent string) {
	message := sheet.Plain.Of(n.Message)
	for below := range n.All() {
		if below != n && below.Message != "" {
			message.Text = ""
		}
	}
	switch {
	case n.RootCause:
		message = sheet.Bad.Of("ROOT CAUSE: " + cmp.Or(n.Message, "it is not Ready"))
	case n.Retained != "":
		message = sheet.Warn.Of("RETAINED as " + n.Retained)
	}
	s.Row(branch+n.Title(), n.Spoke, State(n.Synced), State(n.Ready), State(n.Healthy), n.drifted(), message)
	for i, child := range n.Children {
		if i == len(n.Children)-1 {
			child.write(s, indent+"└─ ", indent+"   ")
		} else {
			child.write(s, indent+"├─ ", indent+"│  ")
		}
	}
}
