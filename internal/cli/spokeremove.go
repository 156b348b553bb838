package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/trust/enrolment"
)

func spokeRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a spoke from the hub, and revoke its agent",
		Long: `Deletes the spoke's ProviderConfig and revokes its agent. Nothing on the spoke is deleted.
If the ProviderConfig comes from git, take it out there first.

A spoke that still has Objects is refused. For a cluster that is gone for good, --orphan removes
it anyway: its Objects stay until they are deleted or moved, and then no longer wait for it.`,
		Example: "  axle spoke drain edge-1 && axle spoke remove edge-1\n  axle spoke remove edge-2 --orphan",
		Args:    cobra.ExactArgs(1),
	}
	var namespace string
	addHubNamespace(cmd.Flags(), &namespace)
	orphan := cmd.Flags().Bool("orphan", false, "Give up the resources that Objects have on the spoke")
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		spoke := args[0]
		objects, err := v.hub.Tenants(ctx, spoke)
		if err != nil {
			return err
		}
		if objects > 0 && !*orphan {
			return fmt.Errorf("spoke %s still has Objects (%d): drain it or delete them, or pass --orphan if it is gone for good", spoke, objects)
		}
		if err := v.hub.Remove(ctx, spoke, *orphan); err != nil {
			return err
		}
		if err := enrolment.Revoke(ctx, v.hub, namespace, spoke); err != nil {
			return err
		}
		return v.sayf("spoke %s removed; Objects orphaned: %d", spoke, objects)
	}).completeArgs(spokeNames).cmd
}
