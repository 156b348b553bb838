package deliver

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
	"github.com/axle-hub/axle/internal/cli/hubclient"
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
