package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
)

func spokeSchedulingCommands() []*cobra.Command {
	return []*cobra.Command{
		cordonCommand("cordon", "Keep new copies of claims off a spoke", rollout.Hub.Cordon),
		cordonCommand("uncordon", "Let a cordoned or drained spoke take copies again", rollout.Hub.Uncordon),
		drainCommand(),
	}
}

func cordonCommand(verb, short string, change func(rollout.Hub, context.Context, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  axle spoke " + verb + " prod", Args: cobra.ExactArgs(1)}
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		if err := change(v.hub, ctx, args[0]); err != nil {
			return err
		}
		return v.sayf("spoke %s %sed", args[0], verb)
	}).completeArgs(spokeNames).cmd
}

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Move the copies of placed claims off a spoke",
		Long: `Cordons the spoke, and waits until no copy of a placed claim is left on it. A copy leaves only
once its replacement is Healthy. One that holds volumes or cloud resources stays unless its claim
allows the move. Claims without placement are not moved.`,
		Example: "  axle spoke drain prod\n  axle spoke drain prod --wait=false",
		Args:    cobra.ExactArgs(1),
	}
	wait := cmd.Flags().Bool("wait", true, "Wait until the copies have left")
	timeout := cmd.Flags().Duration("timeout", 15*time.Minute, "How long to wait; 0 waits for ever")
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		if err := v.hub.Drain(ctx, args[0]); err != nil {
			return err
		}
		if !*wait {
			return v.sayf("spoke %s is draining", args[0])
		}
		err := v.await(ctx, *timeout, func() (waiting []string, err error) {
			residents, err := v.hub.Residents(ctx, args[0])
			for _, r := range residents {
				waiting = append(waiting, r.Claim+": "+r.Waiting)
			}
			return waiting, err
		})
		if err != nil {
			return err
		}
		return v.sayf("spoke %s drained", args[0])
	}).completeArgs(spokeNames).cmd
}
