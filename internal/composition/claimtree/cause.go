package claimtree

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// gravity tells a cause from its consequences: what only waits is rarely the cause while something has failed.
// Its numbers are in claims' status.
type gravity int32

const (
	well gravity = iota
	unready
	passing
	unseen
	broken
)

var passingReasons = []string{keys.ReasonWaiting, keys.ReasonCreating, keys.ReasonDeleting, "Progressing"}

func gravityOf(u *unstructured.Unstructured) gravity {
	g := well
	if xr.Condition(u, keys.Ready).Status == metav1.ConditionFalse {
		g = unready
	}
	for _, conditionType := range []string{keys.Synced, keys.Healthy} {
		switch c := xr.Condition(u, conditionType); {
		case c.Status == "" || c.Status == metav1.ConditionTrue:
		case slices.Contains(passingReasons, c.Reason):
			g = max(g, passing)
		case c.Status == metav1.ConditionUnknown:
			g = max(g, unseen)
		default:
			g = broken
		}
	}
	return g
}

// failsAlone reports whether the node could not be reconciled although its children were.
func (n *Node) failsAlone() bool {
	synced := func(status metav1.ConditionStatus) bool {
		return slices.ContainsFunc(n.Children, func(child *Node) bool { return child.Synced == status })
	}
	return n.Synced == metav1.ConditionFalse && synced(metav1.ConditionTrue) && !synced(metav1.ConditionFalse)
}

// MarkCauses marks the deepest of the gravest nodes. A node without children is its own judge, but a
// parent repeats its children's health in other words, so with a troubled descendant it is a cause
// only if it could not be reconciled itself.
func (n *Node) MarkCauses() {
	own := map[*Node]gravity{}
	var judge func(n *Node) (worst gravity)
	judge = func(n *Node) (worst gravity) {
		for _, child := range n.Children {
			worst = max(worst, judge(child))
		}
		if n.gravity > worst && (worst == well || n.Synced == metav1.ConditionFalse) || n.gravity == broken && n.failsAlone() {
			own[n], worst = n.gravity, n.gravity
		}
		return worst
	}
	worst := judge(n)
	for node, g := range own {
		node.RootCause = g == worst
	}
}
