package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/cli/output"
)

func rolloutStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [CLAIM]",
		Short: "Show each Environment's revisions and gates, or one claim's rollout",
		Long: `Without a claim, lists the revision of each Composition in each Environment, and the gate at which
the next one waits. With a claim, shows how far its latest change has come, and fails if that
was undone or the claim is stalled.`,
		Example: "  axle rollout status\n  axle rollout status --environment prod\n  axle rollout status shop -n prod --wait",
		Args:    cobra.MaximumNArgs(1),
	}
	environment := cmd.Flags().String("environment", "", "List only this Environment")
	wait := cmd.Flags().Bool("wait", false, "Wait until the claim's rollout is complete and Healthy, or has failed")
	timeout := cmd.Flags().Duration("timeout", 30*time.Minute, "How long to wait; 0 waits for ever")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.AddClaimArgument()
	s.CompleteFlag("environment", command.EnvironmentNames)
	s.Run(func(ctx context.Context, args []string) error {
		switch {
		case len(args) == 1 && *environment != "":
			return errors.New("give either a claim or --environment")
		case len(args) == 1:
			return printClaimRollout(ctx, s, args[0], *wait, *timeout)
		case *wait:
			return errors.New("--wait needs a claim")
		}
		revisions, err := status.ListRevisions(ctx, s.Hub, s.Namespace, *environment)
		if err != nil {
			return err
		}
		return s.Print(revisions, revisions.Print)
	})
	return cmd
}

func printClaimRollout(ctx context.Context, s *command.Session, arg string, wait bool, timeout time.Duration) error {
	claim, err := s.FindClaim(ctx, arg)
	if err != nil {
		return err
	}
	var progress rollout.Progress
	err = s.Wait(ctx, timeout, func() (_ []string, err error) {
		if progress, err = rollout.GetProgress(ctx, s.Hub, claim); err != nil || !wait || progress.Done || progress.Failed {
			return nil, err
		}
		return []string{fmt.Sprintf("%s, %d/%d updated: %s", progress.Phase, progress.Updated, progress.Total, progress.Message)}, nil
	})
	if err != nil {
		return err
	}
	err = s.Print(progress, func(p output.Printer) {
		p.Header("CLAIM", "PHASE", "UPDATED", "REVISION", "CHANGE", "MESSAGE")
		p.Row(claim.Ref(), output.State(progress.Phase), fmt.Sprintf("%d/%d", progress.Updated, progress.Total), progress.Revision, progress.Change, progress.Message)
	})
	if err == nil && progress.Failed {
		return fmt.Errorf("the rollout of %s has stopped", claim)
	}
	return err
}
