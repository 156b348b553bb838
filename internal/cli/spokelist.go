package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/internal/cli/inspect/view"
)

func spokeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the spokes, with their Environments, modes and links",
		Example: "  axle spoke list\n  axle spoke list --environment prod -l region=eu -o yaml",
		Args:    cobra.NoArgs,
	}
	environment := cmd.Flags().String("environment", "", "List only this Environment's")
	given := cmd.Flags().StringP("selector", "l", "", "List only those with these labels")
	return newHubView(cmd, func(ctx context.Context, v *hubView, _ []string) error {
		selector, err := labels.Parse(*given)
		if err != nil {
			return fmt.Errorf("read --selector: %w", err)
		}
		spokes, err := view.ListSpokes(ctx, v.hub.Client, *environment, selector)
		if err != nil {
			return err
		}
		return v.show(spokes, spokes.Print)
	}).printsData().completeFlag("environment", environmentNames).cmd
}
