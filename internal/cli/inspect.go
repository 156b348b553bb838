package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/admin/doctor"
	"github.com/axle-hub/axle/internal/cli/inspect/view"
	"github.com/axle-hub/axle/internal/cli/lookup"
)

func inspectCommands() []*cobra.Command {
	return []*cobra.Command{statusCommand(), treeCommand(), driftCommand(), retainedCommand(), doctorCommand(), versionCommand()}
}

func treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tree CLAIM",
		Short:   "Show a claim's composites, Objects and spoke resources, with the root cause marked",
		Example: "  axle tree shop -n prod\n  axle tree shop -n prod --all\n  axle tree webapp/shop -n prod -o json",
		Args:    cobra.ExactArgs(1),
	}
	all := cmd.Flags().Bool("all", false, "Also list the resources that are well, as -o always does")
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		claim, err := v.claim(ctx, args[0])
		if err != nil {
			return err
		}
		tree, err := view.GetTree(ctx, v.hub.Client, claim)
		if err != nil {
			return err
		}
		if *all {
			return v.show(tree, tree.PrintAll)
		}
		return v.show(tree, tree.Print)
	}).printsData().takesClaim().cmd
}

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
	strict := cmd.Flags().Bool("exit-code", false, "Fail if any drift has not been repaired")
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		var only *lookup.Claim
		if len(args) == 1 {
			claim, err := v.claim(ctx, args[0])
			if err != nil {
				return err
			}
			only = &claim
		}
		drifts, standing, err := view.ListDrift(ctx, v.hub.Client, only, v.namespace, *spoke)
		if err == nil {
			err = v.show(drifts, drifts.Print)
		}
		if err == nil && *strict && standing > 0 {
			return fmt.Errorf("resources with drift that has not been repaired: %d", standing)
		}
		return err
	}).printsData().takesClaim().completeFlag("spoke", spokeNames).cmd
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to mend each finding",
		Long: `Checks the hub's APIs, leader and keys, and the state of all that it reconciles. It changes nothing.
It fails if it finds a problem, and not for a warning.`,
		Example: "  axle doctor\n  axle doctor --context hub -o json",
		Args:    cobra.NoArgs,
	}
	var namespace string
	addHubNamespace(cmd.Flags(), &namespace)
	return newHubView(cmd, func(ctx context.Context, v *hubView, _ []string) error {
		report := doctor.Run(ctx, v.hub.Client, namespace)
		err := v.show(report, report.Print)
		if err == nil && report.Failed() {
			return errors.New("the installation has problems")
		}
		return err
	}).printsData().completeFlag("namespace", namespaceNames).cmd
}
