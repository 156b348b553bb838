package claimtree

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheRootCauseIsTheDeepestOfTheGravest(t *testing.T) {
	node := func(name string, g gravity, children ...*Node) *Node {
		return &Node{Name: name, gravity: g, Children: children}
	}
	unsynced := func(n *Node) *Node {
		n.Synced = metav1.ConditionFalse
		return n
	}
	for name, c := range map[string]struct {
		tree *Node
		want []string
	}{
		"nothing is amiss":            {node("claim", well, node("object", well)), nil},
		"one waits for a broken one":  {node("claim", broken, node("waits", passing), node("broken", broken)), []string{"broken"}},
		"two are broken":              {node("claim", broken, node("a", broken), node("b", broken)), []string{"a", "b"}},
		"a parent uses graver words":  {node("claim", broken, node("waits", passing)), []string{"waits"}},
		"a parent cannot render":      {unsynced(node("claim", broken, unsynced(node("composite", broken, node("waits", passing))))), []string{"composite"}},
		"an undone claim runs well":   {unsynced(node("claim", broken, node("composite", well))), []string{"claim"}},
		"only readiness is not given": {node("claim", unready, node("a", well), node("b", unready)), []string{"b"}},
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
