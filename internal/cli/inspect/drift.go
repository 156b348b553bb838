package inspect

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
)

func driftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drift [CLAIM]",
		Short: "Show which fields were changed on spokes, and by whom",
		Long: `Shows the last drift of each resource, of one claim or of the whole hub, also after its repair.
Values from Secrets are never shown.`,
		Example: "  axle drift\n  axle drift shop -n prod\n  axle drift --spoke prod --exit-code",
		Args:    cobra.MaximumNArgs(1),
	}
	spoke := cmd.Flags().String("spoke", "", "Show only this spoke")
	exitCode := cmd.Flags().Bool("exit-code", false, "Fail if any drift has not been repaired")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.AddClaimArgument()
	s.CompleteFlag("spoke", command.SpokeNames)
	s.Run(func(ctx context.Context, args []string) error {
		var only *hubclient.Claim
		if len(args) == 1 {
			claim, err := s.FindClaim(ctx, args[0])
			if err != nil {
				return err
			}
			only = &claim
		}
		drifts, unrepaired, err := status.ListDrift(ctx, s.Hub, only, s.Namespace, *spoke)
		if err == nil {
			err = s.Print(drifts, drifts.Print)
		}
		if err == nil && *exitCode && unrepaired > 0 {
			return fmt.Errorf("resources with drift that has not been repaired: %d", unrepaired)
		}
		return err
	})
	return cmd
}
