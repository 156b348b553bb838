package inspect

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
)

func treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tree CLAIM",
		Short:   "Show a claim's composites, Objects and spoke resources, with the root cause marked",
		Example: "  axle tree shop -n prod\n  axle tree shop -n prod --all\n  axle tree webapp/shop -n prod -o json",
		Args:    cobra.ExactArgs(1),
	}
	all := cmd.Flags().Bool("all", false, "Also list the resources that are well, as -o always does")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.AddClaimArgument()
	s.Run(func(ctx context.Context, args []string) error {
		claim, err := s.FindClaim(ctx, args[0])
		if err != nil {
			return err
		}
		tree, err := status.GetTree(ctx, s.Hub, claim)
		if err != nil {
			return err
		}
		if *all {
			return s.Print(tree, tree.PrintAll)
		}
		return s.Print(tree, tree.Print)
	})
	return cmd
}
