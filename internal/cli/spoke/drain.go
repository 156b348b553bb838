package spoke

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xr"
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
	s := command.NewSession(cmd)
	s.CompleteArgs(command.SpokeNames)
	s.Run(func(ctx context.Context, args []string) error {
		if err := startDrain(ctx, s.Hub, args[0]); err != nil {
			return err
		}
		if !*wait {
			return s.Printf("spoke %s is draining", args[0])
		}
		err := s.Wait(ctx, *timeout, func() ([]string, error) { return remainingCopies(ctx, s.Hub, args[0]) })
		if err != nil {
			return err
		}
		return s.Printf("spoke %s drained", args[0])
	})
	return cmd
}

// startDrain cordons the spoke, and adds the taint that makes its copies leave.
func startDrain(ctx context.Context, h hubclient.Client, spoke string) error {
	return hubclient.Edit(ctx, h, spoke, func(config *spokev1.ProviderConfig) error {
		config.Spec.Unschedulable = true
		if !slices.ContainsFunc(config.Spec.Taints, isDrain) {
			config.Spec.Taints = append(config.Spec.Taints, corev1.Taint{Key: fleetv1.TaintDrain, Effect: corev1.TaintEffectNoExecute})
		}
		return nil
	})
}

func isDrain(taint corev1.Taint) bool { return taint.Key == fleetv1.TaintDrain }

// remainingCopies returns a line for each copy on the spoke, with its claim and why it is still there.
func remainingCopies(ctx context.Context, h hubclient.Client, spoke string) (lines []string, _ error) {
	xrds, err := h.ClaimXRDs(ctx)
	if err != nil {
		return nil, err
	}
	for i := range xrds {
		composites, err := h.ListAll(ctx, xrds[i].CompositeGVK(), client.HasLabels{keys.LabelClaimName})
		if err != nil {
			return nil, err
		}
		for _, c := range composites {
			if xr.SpokeOf(c) != spoke || xr.Nested(c) {
				continue
			}
			key := types.NamespacedName{Namespace: field.Text(c.Object, "spec", "claimRef", "namespace"), Name: field.Text(c.Object, "spec", "claimRef", "name")}
			reason := "its copy is being deleted"
			if c.GetDeletionTimestamp() == nil {
				claim, err := h.Read(ctx, xrds[i].ClaimGVK(), key)
				if err != nil {
					return nil, err
				}
				reason = whyCopyRemains(claim)
			}
			lines = append(lines, fmt.Sprintf("%s %s: %s", xrds[i].Spec.ClaimNames.Kind, key, reason))
		}
	}
	return lines, nil
}

// whyCopyRemains takes the copy's claim, or nil if that no longer exists.
func whyCopyRemains(claim *unstructured.Unstructured) string {
	if claim == nil {
		return "the claim is gone, and its composite is not"
	}
	return cmp.Or(xr.Condition(claim, fleetv1.Placed).Message, xr.Condition(claim, keys.Synced).Message, "waiting for the hub")
}
