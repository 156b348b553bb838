package claimtree

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheRootCauseIsTheDeepestOfTheMostSevere(t *testing.T) {
	node := func(name string, g severity, children ...*Node) *Node {
		return &Node{Name: name, severity: g, Children: children}
	}
	unsynced := func(n *Node) *Node {
		n.Synced = metav1.ConditionFalse
		return n
	}
	for name, c := range map[string]struct {
		tree *Node
		want []string
	}{
		"nothing is amiss":            {node("claim", severityNone, node("object", severityNone)), nil},
		"one waits for a broken one":  {node("claim", severityFailed, node("waits", severityWaiting), node("broken", severityFailed)), []string{"broken"}},
		"two are broken":              {node("claim", severityFailed, node("a", severityFailed), node("b", severityFailed)), []string{"a", "b"}},
		"a parent uses graver words":  {node("claim", severityFailed, node("waits", severityWaiting)), []string{"waits"}},
		"a parent cannot render":      {unsynced(node("claim", severityFailed, unsynced(node("composite", severityFailed, node("waits", severityWaiting))))), []string{"composite"}},
		"an undone claim runs well":   {unsynced(node("claim", severityFailed, node("composite", severityNone))), []string{"claim"}},
		"only readiness is not given": {node("claim", severityUnready, node("a", severityNone), node("b", severityUnready)), []string{"b"}},
	} {
		c.tree.MarkCauses()
		var got []string
		for n := range c.tree.All() {
			if n.RootCause {
				got = append(got, n.Name)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the causes are %v, want %v", name, got, c.want)
		}
	}
}
