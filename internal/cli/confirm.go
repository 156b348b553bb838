package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/deliver/emptyrender"
)

func rolloutConfirmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "confirm (CLAIM | COMPOSITE)",
		Short: "Let a render that has turned empty remove what it had made",
		Long: `The hub holds a composite whose render turns empty, since that is often a mistake in a template.
This says what the render removes, and lets it go ahead. Resources that hold data are then retained
as usual. A composite that has no claim is given as NAME or KIND/NAME.`,
		Example: "  axle rollout confirm shop -n prod --dry-run\n  axle rollout confirm shop -n prod\n  axle rollout confirm xnetwork/core",
		Args:    cobra.ExactArgs(1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "Only say what it would remove")
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		held, err := emptyrender.Find(ctx, v.hub.Client, v.claimNamespace(), args[0])
		if err == nil && !*dryRun {
			err = held.Confirm(ctx, v.hub.Client)
		}
		if err != nil {
			return err
		}
		return v.show(held, held.Print)
	}).printsData().takesClaim().completeArgs(heldNames).cmd
}
