package spoke

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

func cordonCommand(verb, short string, change func(context.Context, hubclient.Client, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  axle spoke " + verb + " prod", Args: cobra.ExactArgs(1)}
	s := command.NewSession(cmd)
	s.CompleteArgs(command.SpokeNames)
	s.Run(func(ctx context.Context, args []string) error {
		if err := change(ctx, s.Hub, args[0]); err != nil {
			return err
		}
		return s.Printf("spoke %s %sed", args[0], verb)
	})
	return cmd
}

// cordon keeps new copies off the spoke.
func cordon(ctx context.Context, h hubclient.Client, spoke string) error {
	return hubclient.Edit(ctx, h, spoke, func(config *spokev1.ProviderConfig) error {
		config.Spec.Unschedulable = true
		return nil
	})
}

// uncordon ends a cordon, and a drain. It fails for a drain that a Source would start again.
func uncordon(ctx context.Context, h hubclient.Client, spoke string) error {
	return hubclient.Edit(ctx, h, spoke, func(config *spokev1.ProviderConfig) error {
		source := config.Annotations[keys.AnnotationPrunedBy]
		if prunes, err := sourcePrunes(ctx, h, source); err != nil {
			return err
		} else if prunes {
			return fmt.Errorf("spoke %s is drained because it has left the folder of Source %s: put its file back in git, or suspend that Source first", spoke, source)
		}
		delete(config.Annotations, keys.AnnotationPrunedBy)
		config.Spec.Unschedulable, config.Spec.Taints = false, slices.DeleteFunc(config.Spec.Taints, isDrain)
		return nil
	})
}
