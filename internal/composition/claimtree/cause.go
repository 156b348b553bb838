package claimtree

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A severity tells a cause from its consequences: what only waits is rarely the cause while something has
// failed. Its numbers are stored in claims' status, as "gravity".
type severity int32

const (
	severityNone severity = iota
	severityUnready
	severityWaiting
	severityUnknown
	severityFailed
)

var waitingReasons = []string{keys.ReasonWaiting, keys.ReasonCreating, keys.ReasonDeleting, "Progressing"}

func severityOf(u *unstructured.Unstructured) severity {
	g := severityNone
	if xr.Condition(u, keys.Ready).Status == metav1.ConditionFalse {
		g = severityUnready
	}
	for _, conditionType := range []string{keys.Synced, keys.Healthy} {
		switch c := xr.Condition(u, conditionType); {
		case c.Status == "" || c.Status == metav1.ConditionTrue:
		case slices.Contains(waitingReasons, c.Reason):
			g = max(g, severityWaiting)
		case c.Status == metav1.ConditionUnknown:
			g = max(g, severityUnknown)
		default:
			g = severityFailed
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

// MarkCauses sets RootCause on the deepest of the nodes with the highest severity. A parent's conditions
// repeat its children's, so above a troubled node it is a cause only if it could not be reconciled itself.
func (n *Node) MarkCauses() {
	own := map[*Node]severity{}
	var visit func(n *Node) (worst severity)
	visit = func(n *Node) (worst severity) {
		for _, child := range n.Children {
			worst = max(worst, visit(child))
		}
		if n.severity > worst && (worst == severityNone || n.Synced == metav1.ConditionFalse) || n.severity == severityFailed && n.failsAlone() {
			own[n], worst = n.severity, n.severity
		}
		return worst
	}
	worst := visit(n)
	for node, g := range own {
		node.RootCause = g == worst
	}
}
