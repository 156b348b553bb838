package claimtree

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// The bounds of an outline. Its list is part of every write of a claim's status.
const (
	maxResources = 50
	maxBytes     = 16 << 10
	maxMessage   = 512
	maxFields    = 5
	maxValue     = 200
)

// An Outline is a list of trees in the form that a claim's status has: each parent, and then its descendants.
type Outline []fleetv1alpha1.ReportedResource

// healthyState is the state of an entry that has none, which keeps the status small.
var healthyState = fleetv1alpha1.ReportedState{
	Synced: metav1.ConditionTrue, Ready: metav1.ConditionTrue, Healthy: metav1.ConditionTrue, Drifted: metav1.ConditionFalse,
}

// Outline flattens a tree that Read returned.
func (n *Node) Outline() (outline Outline, err error) {
	var add func(*Node, int32)
	add = func(below *Node, depth int32) {
		entry, derr := below.entry(depth)
		if entry.Target != nil && entry.Spoke == n.Spoke {
			entry.Spoke = ""
		}
		outline, err = append(outline, entry), cmp.Or(err, derr)
		if entry.Target == nil {
			for _, child := range below.Children {
				add(child, depth+1)
			}
		}
	}
	add(n, 0)
	return outline, err
}

// isForeign reports whether the node is a resource whose status another controller writes, such as a provider.
func (n *Node) isForeign() bool {
	return n.resource != nil && !n.IsObject() && !slices.Contains(n.resource.GetFinalizers(), keys.FinalizerComposite)
}

func (n *Node) entry(depth int32) (fleetv1alpha1.ReportedResource, error) {
	entry := fleetv1alpha1.ReportedResource{Depth: depth, Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, Spoke: n.Spoke}
	state := fleetv1alpha1.ReportedState{
		Synced: n.Synced, Ready: n.Ready, Healthy: n.Healthy, Drifted: n.Drifted, Gravity: int32(n.severity), Held: n.Held,
	}
	// Only the hub's own messages are known to quote no secret. So a provider's are left out, and
	// the composite's message repeats the worst of them.
	if !n.isForeign() {
		state.Message = Clip(n.Message, maxMessage)
	}
	if state != healthyState {
		entry.State = &state
	}
	if n.IsObject() {
		target := n.Children[0]
		entry.Kind, entry.Target = "", &fleetv1alpha1.ReportedTarget{
			Kind: Clip(target.Kind, maxValue), Namespace: Clip(target.Namespace, maxValue), Name: Clip(target.Name, maxMessage),
		}
	}
	fields, _, err := n.Drift()
	for _, f := range fields[:min(len(fields), maxFields)] {
		f.Path, f.Wanted, f.Found = Clip(f.Path, maxValue), Clip(f.Wanted, maxValue), Clip(f.Found, maxValue)
		entry.Drift = append(entry.Drift, f)
	}
	entry.MoreDrift = int32(len(fields) - len(entry.Drift))
	return entry, err
}

// Clip shortens a text to about limit bytes, and ends it with an ellipsis if it did.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Trees rebuilds the trees that Node.Outline flattened.
func (o Outline) Trees() []*Node {
	above := []*Node{{}}
	for i := range o {
		entry := &o[i]
		state := cmp.Or(entry.State, &healthyState)
		n := &Node{
			Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name, Spoke: entry.Spoke, Held: state.Held, severity: severity(state.Gravity), reported: entry,
			Conditions: Conditions{Synced: state.Synced, Ready: state.Ready, Healthy: state.Healthy, Drifted: state.Drifted, Message: state.Message},
		}
		above = above[:min(max(int(entry.Depth), 0)+1, len(above))]
		parent := above[len(above)-1]
		parent.Children, above = append(parent.Children, n), append(above, n)
		if t := entry.Target; t != nil {
			n.Kind = kubernetesv1alpha2.ObjectKind.Kind
			n.attachTarget(&Node{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Spoke: cmp.Or(entry.Spoke, above[1].Spoke)})
		}
	}
	return above[0].Children
}
