package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Node is a claim, a composite, a composed resource, or an Object's resource on a spoke.
type Node = claimtree.Node

// Tree is a claim, all that descends from it, and what is retained of it.
type Tree struct {
	*Node `json:",inline"`
	// Omitted counts what is missing from a tree that was taken from the claim's status.
	Omitted fleetv1.Omitted `json:"omitted,omitzero"`

	notices notices
}

// GetTree returns as much of the claim's tree as the user may see.
func GetTree(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (*Tree, error) {
	t, err := visibleTree(ctx, h, claim)
	if err != nil {
		return nil, err
	}
	t.MarkCauses()
	if xr.HoldsEmptyRender(claim.Unstructured) {
		t.notices.held = []hubclient.Claim{claim}
	}
	records, err := visibleRecords(ctx, h, retained.Filter{Namespace: claim.GetNamespace()}, claim)
	records.list = slices.DeleteFunc(records.list, func(r retained.Record) bool { return !r.BelongsTo(claim) })
	t.Omitted.Retained, t.notices.retained = records.omitted, records
	for _, r := range records.list {
		t.Children = append(t.Children, &Node{Kind: r.Resource.Kind, Namespace: r.Resource.Namespace, Name: r.Resource.Name, Spoke: r.Spoke, Retained: r.Name})
	}
	return t, err
}

// visibleTree falls back on the claim's status if the user may not read its composites or their Objects.
func visibleTree(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (*Tree, error) {
	root, err := ReadTree(ctx, h, claim)
	if apierrors.IsForbidden(err) || err == nil && hasUnreadObjects(root) && claim.Report() != nil {
		return reportedTree(h, claim), nil
	}
	return &Tree{Node: root}, err
}

func hasUnreadObjects(root *Node) bool {
	return slices.ContainsFunc(slices.Collect(root.All()), func(n *Node) bool { return n.Unread && n.Kind == objectv1.ObjectKind.Kind })
}

func reportedTree(h hubclient.Client, claim hubclient.Claim) *Tree {
	t := &Tree{Node: claimtree.Of(claim.Unstructured)}
	if report := claim.Report(); report == nil {
		h.Warnf("%v", claim.NoReportError())
	} else {
		t.Children, t.Omitted = claimtree.Outline(report.Resources).Trees(), report.Omitted
		t.Omitted.Spokes = 0
	}
	return t
}

// ReadTree returns the claim and all that descends from it, from the resources themselves.
func ReadTree(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (*Node, error) {
	copies, err := h.Copies(ctx, claim)
	if err != nil {
		return nil, err
	}
	read, root := cachingReader(h, claim.DescendantLabels()), claimtree.Of(claim.Unstructured)
	for _, composite := range copies {
		child, err := claimtree.Read(ctx, read, composite)
		if err != nil {
			return nil, err
		}
		root.Children = append(root.Children, child)
	}
	return root, nil
}

// ReadCompositeTree returns a composite that has no claim, and all that descends from it.
func ReadCompositeTree(ctx context.Context, h hubclient.Client, composite *unstructured.Unstructured) (*Node, error) {
	return claimtree.Read(ctx, cachingReader(h, client.MatchingLabels{keys.LabelComposite: composite.GetName()}), composite)
}

// cachingReader lists each kind once, so that a claim with a thousand copies takes no more requests than one with one.
func cachingReader(h hubclient.Client, labels client.MatchingLabels) descendants.Reader {
	listed := map[schema.GroupVersionKind]map[types.NamespacedName]*unstructured.Unstructured{}
	return func(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		if listed[kind] == nil {
			listed[kind] = map[types.NamespacedName]*unstructured.Unstructured{}
			err := h.ForEach(ctx, kind, func(u *unstructured.Unstructured) error {
				listed[kind][client.ObjectKeyFromObject(u)] = u
				return nil
			}, labels)
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
		}
		if u := listed[kind][key]; u != nil {
			return u, nil
		}
		u, err := h.Read(ctx, kind, key)
		if apierrors.IsForbidden(err) {
			return nil, claimtree.Unreadable("you may not read it")
		}
		return u, err
	}
}

// Print prints the tree. Of each node's children, those that are well share one line.
func (t *Tree) Print(p output.Printer) { t.print(&treePrinter{Printer: p, fold: true}) }

// PrintAll prints every resource of the tree.
func (t *Tree) PrintAll(p output.Printer) { t.print(&treePrinter{Printer: p}) }

func (t *Tree) print(w *treePrinter) {
	w.Header("RESOURCE", "SPOKE", "SYNCED", "READY", "HEALTHY", "DRIFTED", "MESSAGE")
	w.printNode(t.Node, "", "")
	if t.Omitted.Resources > 0 {
		w.Line("And ", t.Omitted.Resources, " more resources: the claim's status has room only for the gravest.")
	}
	t.notices.print(w.Printer)
}

type treePrinter struct {
	output.Printer
	fold bool
}

// printNode prints an Object and its resource as one. A node's message is shown only if no
// descendant has one, or if the node is a root cause.
func (w *treePrinter) printNode(n *Node, branch, indent string) {
	title, children, cause := n.Title(), n.Children, n.RootCause
	if target := n.Target(); target != nil {
		title, children, cause = fmt.Sprintf("%s (Object %s)", target.Title(), n.Name), nil, cause || target.RootCause
	}
	message := output.Plain.Of(n.Message)
	for _, child := range children {
		for below := range child.All() {
			if below.Message != "" {
				message.Text = ""
			}
		}
	}
	switch {
	case cause:
		message = output.Bad.Of("ROOT CAUSE: " + cmp.Or(n.Message, "it is not Ready"))
	case n.Retained != "":
		message = output.Warn.Of("RETAINED as " + n.Retained)
	}
	w.Row(branch+title, n.Spoke, output.State(n.Synced), output.State(n.Ready), output.State(n.Healthy), driftedCell(n.Conditions), message)

	shown := slices.DeleteFunc(slices.Clone(children), (*Node).IsFine)
	folded := slices.DeleteFunc(slices.Clone(children), func(child *Node) bool { return !child.IsFine() })
	// A single resource is printed itself, since its line is as short as a count.
	if !w.fold || len(folded) == 1 && countResources(folded) == 1 {
		shown, folded = children, nil
	}
	for i, child := range shown {
		if i == len(shown)-1 && len(folded) == 0 {
			w.printNode(child, indent+"└─ ", indent+"   ")
		} else {
			w.printNode(child, indent+"├─ ", indent+"│  ")
		}
	}
	if len(folded) > 0 {
		w.printFolded(folded, indent+"└─ ", len(shown) > 0)
	}
}

func (w *treePrinter) printFolded(nodes []*Node, branch string, besideOthers bool) {
	spokes := sets.New[string]()
	for _, n := range nodes {
		spokes.Insert(n.Spoke)
	}
	spoke, title := sets.List(spokes)[0], fmt.Sprint(countResources(nodes), " resources")
	if besideOthers {
		title = fmt.Sprint(countResources(nodes), " more resources")
	}
	if named := spokes.Delete("").Len(); named > 1 {
		spoke = fmt.Sprint(named, " spokes")
	}
	w.Row(branch+title, spoke, "", "", "", "", output.Good.Of("all well; --all lists them"))
}

// countResources counts the lines that nodes would take.
func countResources(nodes []*Node) (count int) {
	for _, n := range nodes {
		if count++; n.Target() == nil {
			count += countResources(n.Children)
		}
	}
	return count
}
