package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/emptyrender"
	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/xr"
)

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rollout", Short: "Follow, pause, retry, undo and confirm rollouts"}
	cmd.AddCommand(
		rolloutStatusCommand(),
		controlCommand("pause", "Start no further wave", rollout.Pause),
		controlCommand("resume", "End a pause", rollout.Resume),
		controlCommand("retry", "Try undone changes again", rollout.Retry),
		undoCommand(),
		confirmCommand(),
	)
	return cmd
}

func controlCommand(verb, short string, change func(context.Context, hubclient.Client, rollout.Subject) (string, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " (CLAIM | --environment NAME)",
		Short:   short + ", for a claim or a whole Environment",
		Example: fmt.Sprintf("  axle rollout %[1]s shop -n prod\n  axle rollout %[1]s --environment prod", verb),
		Args:    cobra.MaximumNArgs(1),
	}
	environment := cmd.Flags().String("environment", "", "The Environment to steer, in place of a claim")
	s := command.NewSession(cmd)
	s.AddClaimArgument()
	s.CompleteFlag("environment", command.EnvironmentNames)
	s.Run(func(ctx context.Context, args []string) error {
		if (len(args) == 1) == (*environment != "") {
			return errors.New("give either a claim or --environment")
		}
		subject, err := findSubject(ctx, s, args, *environment)
		if err != nil {
			return err
		}
		done, err := change(ctx, s.Hub, subject)
		if err != nil {
			return err
		}
		return s.Printf("%s", done)
	})
	return cmd
}

func findSubject(ctx context.Context, s *command.Session, args []string, environment string) (rollout.Subject, error) {
	if environment != "" {
		return rollout.EnvironmentSubject(ctx, s.Hub, environment)
	}
	claim, err := s.FindClaim(ctx, args[0])
	if err != nil {
		return rollout.Subject{}, err
	}
	return rollout.ClaimSubject(ctx, s.Hub, claim)
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo CLAIM",
		Short: "Return a claim's copies to what they ran before its latest change",
		Long: `Returns the copies, in waves, to their last good state. The claim's own spec stays as it is. They
move forward again once what was undone has been edited, or after "axle rollout retry".`,
		Example: "  axle rollout undo shop -n prod",
		Args:    cobra.ExactArgs(1),
	}
	s := command.NewSession(cmd)
	s.AddClaimArgument()
	s.Run(func(ctx context.Context, args []string) error {
		claim, err := s.FindClaim(ctx, args[0])
		if err != nil {
			return err
		}
		done, err := rollout.Undo(ctx, s.Hub, claim)
		if err != nil {
			return err
		}
		return s.Printf("%s", done)
	})
	return cmd
}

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

func confirmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "confirm (CLAIM | COMPOSITE)",
		Short: "Let a render that has turned empty remove what it had made",
		Long: `The hub holds a composite whose render turns empty, since that is often a mistake in a template.
This says what the render removes, and lets it go ahead. Resources that hold data are then retained
as usual. A composite that has no claim is given as NAME or KIND/NAME.`,
		Example: "  axle rollout confirm shop -n prod --dry-run\n  axle rollout confirm shop -n prod\n  axle rollout confirm xnetwork/core",
		Args:    cobra.ExactArgs(1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "Only say what it would remove")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.AddClaimArgument()
	s.CompleteArgs(heldNames)
	s.Run(func(ctx context.Context, args []string) error {
		held, err := emptyrender.Find(ctx, s.Hub, s.ClaimNamespace(), args[0])
		if err == nil && !*dryRun {
			err = held.Confirm(ctx, s.Hub)
		}
		if err != nil {
			return err
		}
		return s.Print(held, held.Print)
	})
	return cmd
}

// heldNames completes with the claims of the namespace, and the composites without one, that hold an empty render.
func heldNames(ctx context.Context, s *command.Session) (names []string, err error) {
	claims, err := s.Hub.VisibleClaims(ctx, s.ClaimNamespace())
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		if xr.HoldsEmptyRender(claim.Unstructured) {
			names = append(names, claim.Ref())
		}
	}
	composites, err := s.Hub.UnclaimedComposites(ctx)
	for _, composite := range composites {
		if xr.HoldsEmptyRender(composite) {
			names = append(names, hubclient.Argument(composite))
		}
	}
	return names, err
}
