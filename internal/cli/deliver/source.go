package deliver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/command"
)

// A sourceAction is a subcommand that edits a Source, asks the hub to sync it, and waits for the result.
type sourceAction struct {
	name, short string
	change      func(src *fleetv1.Source, out io.Writer) error
}

func sourceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "source", Short: "Sync, suspend and resume Sources, and confirm their deletions"}
	var kube command.KubeFlags
	kube.AddFlags(cmd.PersistentFlags())
	var timeout time.Duration
	cmd.PersistentFlags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait for the hub's answer; 0 does not wait")
	for _, a := range []sourceAction{
		{"sync", "Look at git now, and apply what is there", refuseSuspended},
		{"suspend", "Stop polling, applying and pruning", setSuspend(true)},
		{"resume", "End a suspension, and sync", setSuspend(false)},
		{"confirm", "Allow the deletions that a Source is holding back", confirmPrune},
	} {
		cmd.AddCommand(&cobra.Command{
			Use: a.name + " NAME", Short: a.short, Example: "  axle source " + a.name + " prod", Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				hub, err := kube.Client()
				if err != nil {
					return err
				}
				return a.run(cmd.Context(), hub, args[0], timeout, cmd.OutOrStdout())
			},
		})
	}
	return cmd
}

func refuseSuspended(src *fleetv1.Source, _ io.Writer) error {
	if src.Spec.Suspend {
		return fmt.Errorf("it is suspended: run `axle source resume %s`", src.Name)
	}
	return nil
}

func setSuspend(value bool) func(*fleetv1.Source, io.Writer) error {
	return func(src *fleetv1.Source, out io.Writer) (err error) {
		switch {
		case value && src.Spec.Suspend:
			_, err = fmt.Fprintf(out, "%s was suspended already\n", src.Name)
		case !value && !src.Spec.Suspend:
			_, err = fmt.Fprintf(out, "%s was not suspended\n", src.Name)
		}
		src.Spec.Suspend = value
		return err
	}
}

func confirmPrune(src *fleetv1.Source, out io.Writer) error {
	pending := src.Status.PendingPrune
	if pending == nil {
		return errors.New("it has no deletions that wait for a confirmation")
	}
	metav1.SetMetaDataAnnotation(&src.ObjectMeta, fleetv1.AnnotationConfirmed, pending.ID)
	text := ""
	for _, resource := range pending.Resources {
		text += "deleting " + resource + "\n"
	}
	if more := int(pending.Count) - len(pending.Resources); more > 0 {
		text += fmt.Sprintf("and %d more\n", more)
	}
	_, err := io.WriteString(out, text)
	return err
}

func (a sourceAction) run(ctx context.Context, hub client.Client, name string, timeout time.Duration, out io.Writer) error {
	src := &fleetv1.Source{}
	if err := hub.Get(ctx, client.ObjectKey{Name: name}, src); err != nil {
		return fmt.Errorf("read Source %s: %w", name, err)
	}
	before := src.DeepCopy()
	if err := a.change(src, out); err != nil {
		return fmt.Errorf("%s Source %s: %w", a.name, name, err)
	}
	if !src.Spec.Suspend {
		metav1.SetMetaDataAnnotation(&src.ObjectMeta, fleetv1.AnnotationSyncRequested, time.Now().UTC().Format(time.RFC3339Nano))
	}
	if err := hub.Patch(ctx, src, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("%s Source %s: %w", a.name, name, err)
	}
	if timeout == 0 {
		return nil
	}
	message, err := waitForSync(ctx, hub, src, timeout)
	if err != nil {
		return fmt.Errorf("%s Source %s: %w", a.name, name, err)
	}
	_, err = fmt.Fprintf(out, "%s: %s\n", name, message)
	return err
}

// waitForSync waits until the hub has handled the latest sync request, and returns the message of the
// condition Synced.
func waitForSync(ctx context.Context, hub client.Client, patched *fleetv1.Source, timeout time.Duration) (string, error) {
	message := "the hub has not answered"
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		src := &fleetv1.Source{}
		if err := hub.Get(ctx, client.ObjectKeyFromObject(patched), src); apierrors.IsNotFound(err) {
			message = "deleted"
			return true, nil
		} else if err != nil {
			return false, err
		}
		synced := meta.FindStatusCondition(src.Status.Conditions, keys.Synced)
		answered := src.Spec.Suspend || src.Status.ObservedSyncRequest == src.Annotations[fleetv1.AnnotationSyncRequested]
		if synced == nil || synced.ObservedGeneration < src.Generation || !answered {
			return false, nil
		}
		message = synced.Message
		switch {
		case synced.Status == metav1.ConditionTrue, patched.Spec.Suspend:
			return true, nil
		case synced.Reason == fleetv1.ReasonPruning, synced.Reason == fleetv1.ReasonWaitingForKind:
			return false, nil
		}
		return true, errors.New(message)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return "", fmt.Errorf("after %s: %s", timeout, message)
	}
	return message, err
}
