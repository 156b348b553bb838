package spoke

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the spokes, with their Environments, modes and links",
		Example: "  axle spoke list\n  axle spoke list --environment prod -l region=eu -o yaml",
		Args:    cobra.NoArgs,
	}
	environment := cmd.Flags().String("environment", "", "List only this Environment's")
	selectorText := cmd.Flags().StringP("selector", "l", "", "List only those with these labels")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.CompleteFlag("environment", command.EnvironmentNames)
	s.Run(func(ctx context.Context, _ []string) error {
		selector, err := labels.Parse(*selectorText)
		if err != nil {
			return fmt.Errorf("read --selector: %w", err)
		}
		spokes, err := status.ListSpokes(ctx, s.Hub, *environment, selector)
		if err != nil {
			return err
		}
		return s.Print(spokes, spokes.Print)
	})
	return cmd
}
