package deliver

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/emptyrender"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xr"
)

func confirmCommand() *cobra.Command {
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
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.AddClaimArgument()
	s.CompleteArgs(heldNames)
	s.Run(func(ctx context.Context, args []string) error {
		held, err := emptyrender.Find(ctx, s.Hub, s.ClaimNamespace(), args[0])
		if err == nil && !*dryRun {
			err = held.Confirm(ctx, s.Hub)
		}
		if err != nil {
			return err
		}
		return s.Print(held, held.Print)
	})
	return cmd
}

// heldNames completes with the claims of the namespace, and the composites without one, that hold an empty render.
func heldNames(ctx context.Context, s *command.Session) (names []string, err error) {
	claims, err := s.Hub.VisibleClaims(ctx, s.ClaimNamespace())
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		if xr.HoldsEmptyRender(claim.Unstructured) {
			names = append(names, claim.Ref())
		}
	}
	composites, err := s.Hub.UnclaimedComposites(ctx)
	for _, composite := range composites {
		if xr.HoldsEmptyRender(composite) {
			names = append(names, hubclient.Argument(composite))
		}
	}
	return names, err
}
