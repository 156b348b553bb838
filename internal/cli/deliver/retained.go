package deliver

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
)

func retainedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retained",
		Short: "List, delete and release the data that nothing wants any more",
		Long: `A resource that holds data is retained when it is let go and nobody deleted it by name. It stays
until it is wanted again, deleted or released.`,
		Example: "  axle retained\n  axle retained --environment prod -o json",
		Args:    cobra.NoArgs,
	}
	cmd.AddCommand(
		retainedActionCommand(fleetv1.RetainedDelete, "Delete a retained resource, with its data"),
		retainedActionCommand(fleetv1.RetainedRelease, "Leave a retained resource in place for good, and stop managing it"),
	)
	var filter retained.Filter
	cmd.Flags().StringVarP(&filter.Namespace, "namespace", "n", "", "Show only what the claims of this namespace let go")
	cmd.Flags().StringVar(&filter.Environment, "environment", "", "Show only this Environment")
	cmd.Flags().StringVar(&filter.Spoke, "spoke", "", "Show only this spoke")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.CompleteFlag("namespace", command.NamespaceNames)
	s.CompleteFlag("environment", command.EnvironmentNames)
	s.CompleteFlag("spoke", command.SpokeNames)
	s.Run(func(ctx context.Context, _ []string) error {
		records, err := retained.List(ctx, s.Hub, filter)
		if err != nil {
			return err
		}
		return s.Print(records, records.Print)
	})
	return cmd
}

func retainedActionCommand(action fleetv1.RetainedAction, short string) *cobra.Command {
	verb := strings.ToLower(string(action))
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Long:    short + ".\nNAME is from \"axle retained\". It does not ask, and waits until the hub has done it.",
		Example: "  axle retained " + verb + " shop-data-prod-5f2c8e1a90",
		Args:    cobra.ExactArgs(1),
	}
	timeout := cmd.Flags().Duration("timeout", 2*time.Minute, "How long to wait; 0 waits for ever")
	s := command.NewSession(cmd)
	s.CompleteArgs(command.RetainedNames)
	s.Run(func(ctx context.Context, args []string) error {
		decision, err := retained.Decide(ctx, s.Hub, args[0], action)
		if err != nil {
			return err
		}
		err = s.Wait(ctx, *timeout, func() ([]string, error) { return decision.Pending(ctx) })
		if err != nil {
			return err
		}
		return s.Printf("%s", decision.DoneMessage())
	})
	return cmd
}
