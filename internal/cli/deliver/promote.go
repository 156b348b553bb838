package deliver

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
)

func promoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote ENVIRONMENT [COMPOSITION]",
		Short: "Approve the Composition revision that waits to enter an Environment",
		Long: `Approves the candidate that "axle rollout status" shows. It still has to finish its soak in the
Environment before, unless --force is given. The Composition may be left out if only one waits.`,
		Example: "  axle promote prod\n  axle promote prod webapp --revision webapp-5f2c9d1\n  axle promote prod webapp --force",
		Args:    cobra.RangeArgs(1, 2),
	}
	var approval fleetv1.Approved
	cmd.Flags().StringVar(&approval.Revision, "revision", "", "The CompositionRevision to approve; otherwise the one that waits")
	cmd.Flags().BoolVar(&approval.Force, "force", false, "Do not wait for the revision to be Healthy, or to soak, in the Environment before")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "How long to wait for the hub's answer; 0 waits for ever")
	s := command.NewSession(cmd)
	s.CompleteArgs(command.EnvironmentNames, command.CompositionNames)
	s.Run(func(ctx context.Context, args []string) error {
		environment, composition := args[0], ""
		if len(args) == 2 {
			composition = args[1]
		}
		approved, err := rollout.Promote(ctx, s.Hub, environment, composition, approval)
		if err != nil {
			return err
		}
		var entry fleetv1.RevisionStatus
		err = s.Wait(ctx, *timeout, func() (_ []string, err error) {
			var answered bool
			if entry, answered, err = rollout.CheckPromotion(ctx, s.Hub, environment, approved, approval.Force); answered {
				return nil, err
			}
			return []string{"the approval is stored, and waits for the hub"}, err
		})
		switch {
		case err != nil:
			return err
		case entry.Current == approved.Candidate:
			return s.Printf("revision %s has entered Environment %s", approved.Candidate, environment)
		}
		return s.Printf("revision %s is approved for Environment %s, and has not entered yet: %s", approved.Candidate, environment, entry.Message)
	})
	return cmd
}
