package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

// inPromotionOrder puts each Environment after the one that it follows.
func inPromotionOrder(all fleetv1.Environments) fleetv1.Environments {
	depth := make(map[string]int, len(all))
	for i := range all {
		for e := all.Named(all[i].After()); e != nil && depth[all[i].Name] < len(all); e = all.Named(e.After()) {
			depth[all[i].Name]++
		}
	}
	return slices.SortedFunc(slices.Values(all), func(a, b fleetv1.Environment) int {
		return cmp.Or(depth[a.Name]-depth[b.Name], cmp.Compare(a.Name, b.Name))
	})
}

// listEnvironments returns all Environments in the order of promotion. It fails if the one that was
// asked for does not exist.
func listEnvironments(ctx context.Context, h hubclient.Client, asked string) (fleetv1.Environments, error) {
	all, err := h.Environments(ctx)
	if err == nil && asked != "" && all.Named(asked) == nil {
		return nil, fmt.Errorf("there is no Environment %s", asked)
	}
	return inPromotionOrder(all), err
}
