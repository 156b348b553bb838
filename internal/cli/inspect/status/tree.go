package status

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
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
	for n := range root.All() {
		if n.Unread && n.Kind == objectv1.ObjectKind.Kind {
			return true
		}
	}
	return false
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
				listed[kind][types.NamespacedName{Namespace: u.GetNamespace(), Name: u.GetName()}] = u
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
