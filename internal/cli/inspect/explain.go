package inspect

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/cli/output"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain CLAIM",
		Short:   "Show each spoke's score for a claim, or why it is refused",
		Long:    "Decides the claim's placement with the hub's own code, from what the API holds now. It changes nothing.",
		Example: "  axle explain shop -n prod\n  axle explain webapp/shop -n prod -o json",
		Args:    cobra.ExactArgs(1),
	}
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.AddClaimArgument()
	s.Run(func(ctx context.Context, args []string) error {
		claim, err := s.FindClaim(ctx, args[0])
		if err != nil {
			return err
		}
		e, err := status.Explain(ctx, s.Hub, claim)
		if err != nil {
			return err
		}
		return s.Print(e, func(p output.Printer) { e.Print(p, claim) })
	})
	return cmd
}
