// Package view gathers what the commands that look at a hub print. It only reads. Each view is
// data for -o, with a Write method for people.
package view

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/table"
	"github.com/axle-hub/axle/internal/composition/claimtree"
)

// State gives a condition's status, a phase or an outcome the tone of its meaning.
func State[T ~string](word T) table.Cell {
	switch word {
	case "True", "Healthy", "Complete", "Placed", "Chosen":
		return table.Good.Of(word)
	case "False", "Unhealthy", "Undoing", "Undone", "Anchored", "Stranded":
		return table.Bad.Of(word)
	case "Unknown", "Progressing", "Paused", "Waiting", "Leaving":
		return table.Warn.Of(word)
	}
	return table.Plain.Of(word)
}

func driftedCell(c claimtree.Conditions) table.Cell {
	if c.Drifted == metav1.ConditionTrue {
		return table.Warn.Of(c.Drifted)
	}
	return table.Plain.Of(c.Drifted)
}

// inPromotionOrder puts each Environment after the one that it follows.
func inPromotionOrder(all fleetv1alpha1.Environments) fleetv1alpha1.Environments {
	depth := make(map[string]int, len(all))
	for i := range all {
		for e := all.Named(all[i].After()); e != nil && depth[all[i].Name] < len(all); e = all.Named(e.After()) {
			depth[all[i].Name]++
		}
	}
	return slices.SortedFunc(slices.Values(all), func(a, b fleetv1alpha1.Environment) int {
		return cmp.Or(depth[a.Name]-depth[b.Name], cmp.Compare(a.Name, b.Name))
	})
}
