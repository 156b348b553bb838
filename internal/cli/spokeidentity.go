package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/table"
)

func spokeAcceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept NAME",
		Short: "Deliver to the new cluster that a spoke leads to",
		Long: `A spoke remembers its cluster by the UID of kube-system, and the hub delivers nothing to another.
This accepts the cluster that the hub has found in its place, which the ProviderConfig's condition
Identified names. All the spoke's Objects are then applied there. Nothing is deleted from the old one.`,
		Example: "  axle spoke accept prod-eu",
		Args:    cobra.ExactArgs(1),
	}
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		switch found, previous, err := v.hub.Accept(ctx, args[0]); {
		case err != nil:
			return err
		case found == previous:
			return v.sayf("spoke %s is cluster %s already, and the hub has found no other", args[0], found)
		case previous == "":
			return v.sayf("spoke %s is now cluster %s", args[0], found)
		default:
			return v.sayf("spoke %s is now cluster %s; what was delivered to %s stays there", args[0], found, previous)
		}
	}).completeArgs(spokeNames).cmd
}

func spokeReclaimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reclaim NAME",
		Short: "Take a spoke's resources over from another hub",
		Long: `An Object whose resource another hub has delivered leaves it alone. For the next ten minutes the
spoke's Objects take such resources over. Use it once the other hub is gone, or no longer wants them.`,
		Example: "  axle spoke reclaim prod-eu",
		Args:    cobra.ExactArgs(1),
	}
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		objects, until, err := v.hub.Reclaim(ctx, args[0], time.Now())
		if err != nil {
			return err
		}
		return v.show(nil, func(s table.Printer) {
			s.Line(fmt.Sprintf("spoke %s takes resources over from other hubs until %s; Objects waiting: %d", args[0], until.Format(time.RFC3339), len(objects)))
			for _, name := range objects {
				s.Line("Object " + name + " will take its resource over")
			}
		})
	}).completeArgs(spokeNames).cmd
}
