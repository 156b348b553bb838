package claimtree

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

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
