package claimtree

import (
	"cmp"
	"slices"
	"strings"
	"time"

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

// Truncate returns as much of the outline as a claim's status has room for, and counts the rest. The
// most urgent entries are kept first, each with its ancestors.
func (o Outline) Truncate() (kept Outline, omitted fleetv1alpha1.Omitted) {
	parents, order := make([]int, len(o)), make([]int, len(o))
	above := []int{-1}
	for i := range o {
		above = above[:o[i].Depth+1]
		parents[i], order[i], above = above[o[i].Depth], i, append(above, i)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(urgency(&o[b])-urgency(&o[a]), driftedAt(&o[b]).Compare(driftedAt(&o[a])))
	})

	keep, count, size := make([]bool, len(o)), 0, 0
	for _, i := range order {
		for j := i; j >= 0 && !keep[j]; j = parents[j] {
			count, size = count+1, size+sizeOf(&o[j])
		}
		if count > maxResources || size > maxBytes {
			break
		}
		for j := i; j >= 0; j = parents[j] {
			keep[j] = true
		}
	}

	for i := range o {
		if keep[i] {
			kept = append(kept, o[i])
			continue
		}
		if omitted.Resources++; isDrifted(&o[i]) {
			omitted.Drifted++
		} else if len(o[i].Drift) > 0 {
			omitted.Repaired++
		}
	}
	return kept, omitted
}

// urgency puts failures first, then drift that remains, what only waits, and drift that was repaired.
func urgency(entry *fleetv1alpha1.ReportedResource) int {
	switch g := severity(cmp.Or(entry.State, &healthyState).Gravity); {
	case g >= severityUnknown:
		return int(g) + 2
	case isDrifted(entry):
		return int(severityWaiting) + 2
	case g > severityNone:
		return int(g) + 1
	case len(entry.Drift) > 0:
		return 1
	}
	return 0
}

func isDrifted(entry *fleetv1alpha1.ReportedResource) bool {
	return len(entry.Drift) > 0 && cmp.Or(entry.State, &healthyState).Drifted == metav1.ConditionTrue
}

func driftedAt(entry *fleetv1alpha1.ReportedResource) time.Time {
	if len(entry.Drift) == 0 {
		return time.Time{}
	}
	return entry.Drift[0].Time.Time
}

// sizeOf is about the length of an entry as JSON.
func sizeOf(entry *fleetv1alpha1.ReportedResource) int {
	const syntax = 80
	size := syntax + len(entry.Kind) + len(entry.Namespace) + len(entry.Name) + len(entry.Spoke)
	if t := entry.Target; t != nil {
		size += len(t.Kind) + len(t.Namespace) + len(t.Name)
	}
	if entry.State != nil {
		size += syntax + len(entry.State.Message)
	}
	for _, f := range entry.Drift {
		size += syntax + len(f.Path) + len(f.Wanted) + len(f.Found) + len(f.Manager)
	}
	return size
}
