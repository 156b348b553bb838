package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
	"github.com/axle-hub/axle/internal/cli/inspect/view"
	"github.com/axle-hub/axle/internal/cli/table"
)

func rolloutCommands() []*cobra.Command {
	cmd := &cobra.Command{Use: "rollout", Short: "Follow, pause, retry, undo and confirm rollouts"}
	cmd.AddCommand(
		rolloutStatusCommand(),
		rolloutVerb("pause", "Start no further wave", rollout.Hub.Pause),
		rolloutVerb("resume", "End a pause", rollout.Hub.Resume),
		rolloutVerb("retry", "Try undone changes again", rollout.Hub.Retry),
		rolloutUndoCommand(),
		rolloutConfirmCommand(),
	)
	return []*cobra.Command{cmd, promoteCommand(), explainCommand()}
}

func rolloutVerb(verb, short string, change func(rollout.Hub, context.Context, rollout.Subject) (string, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " (CLAIM | --environment NAME)",
		Short:   short + ", for a claim or a whole Environment",
		Example: fmt.Sprintf("  axle rollout %[1]s shop -n prod\n  axle rollout %[1]s --environment prod", verb),
		Args:    cobra.MaximumNArgs(1),
	}
	environment := cmd.Flags().String("environment", "", "The Environment to steer, in place of a claim")
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		if (len(args) == 1) == (*environment != "") {
			return errors.New("give either a claim or --environment")
		}
		subject, err := rolloutSubject(ctx, v, args, *environment)
		if err != nil {
			return err
		}
		done, err := change(v.hub, ctx, subject)
		if err != nil {
			return err
		}
		return v.sayf("%s", done)
	}).takesClaim().completeFlag("environment", environmentNames).cmd
}

func rolloutSubject(ctx context.Context, v *hubView, args []string, environment string) (s rollout.Subject, err error) {
	if environment != "" {
		s.Environment, err = v.hub.Rolling(ctx, environment)
		return s, err
	}
	claim, err := v.claim(ctx, args[0])
	if err != nil {
		return s, err
	}
	s.Claim = &claim
	if s.Environment, err = v.hub.EnvironmentOf(ctx, claim); apierrors.IsForbidden(err) {
		_, err = v.hub.Progress(ctx, claim) // The claim's status also tells whether it has rollouts.
	}
	return s, err
}

func rolloutUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo CLAIM",
		Short: "Return a claim's copies to what they ran before its latest change",
		Long: `Returns the copies, in waves, to their last good state. The claim's own spec stays as it is. They
move forward again once what was undone has been edited, or after "axle rollout retry".`,
		Example: "  axle rollout undo shop -n prod",
		Args:    cobra.ExactArgs(1),
	}
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		claim, err := v.claim(ctx, args[0])
		if err != nil {
			return err
		}
		done, err := v.hub.Undo(ctx, claim)
		if err != nil {
			return err
		}
		return v.sayf("%s", done)
	}).takesClaim().cmd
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
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		switch {
		case len(args) == 1 && *environment != "":
			return errors.New("give either a claim or --environment")
		case len(args) == 1:
			return showClaimRollout(ctx, v, args[0], *wait, *timeout)
		case *wait:
			return errors.New("--wait needs a claim")
		}
		revisions, err := view.ListRevisions(ctx, v.hub.Client, v.namespace, *environment)
		if err != nil {
			return err
		}
		return v.show(revisions, revisions.Print)
	}).printsData().takesClaim().completeFlag("environment", environmentNames).cmd
}

func showClaimRollout(ctx context.Context, v *hubView, given string, wait bool, timeout time.Duration) error {
	claim, err := v.claim(ctx, given)
	if err != nil {
		return err
	}
	var p rollout.Progress
	err = v.await(ctx, timeout, func() (_ []string, err error) {
		if p, err = v.hub.Progress(ctx, claim); err != nil || !wait || p.Done || p.Failed {
			return nil, err
		}
		return []string{fmt.Sprintf("%s, %d/%d updated: %s", p.Phase, p.Updated, p.Total, p.Message)}, nil
	})
	if err != nil {
		return err
	}
	err = v.show(p, func(s table.Printer) {
		s.Header("CLAIM", "PHASE", "UPDATED", "REVISION", "CHANGE", "MESSAGE")
		s.Row(claim.Ref(), view.State(p.Phase), fmt.Sprintf("%d/%d", p.Updated, p.Total), p.Revision, p.Change, p.Message)
	})
	if err == nil && p.Failed {
		return fmt.Errorf("the rollout of %s has stopped", claim)
	}
	return err
}
