// Package inspect gathers what the commands that look at a hub print. It only reads. Each view is
// data for -o, with a Write method for people.
package inspect

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/claimtree"
	"github.com/axle-hub/axle/internal/sheet"
)

// State gives a condition's status, a phase or an outcome the tone of its meaning.
func State[T ~string](word T) sheet.Cell {
	switch word {
	case "True", "Healthy", "Complete", "Placed", "Chosen":
		return sheet.Good.Of(word)
	case "False", "Unhealthy", "Undoing", "Undone", "Anchored", "Stranded":
		return sheet.Bad.Of(word)
	case "Unknown", "Progressing", "Paused", "Waiting", "Leaving":
		return sheet.Warn.Of(word)
	}
	return sheet.Plain.Of(word)
}

func drifted(c claimtree.Conditions) sheet.Cell {
	if c.Drifted == metav1.ConditionTrue {
		return sheet.Warn.Of(c.Drifted)
	}
	return sheet.Plain.Of(c.Drifted)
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
