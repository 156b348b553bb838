package spoke

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a spoke from the hub, and revoke its agent",
		Long: `Deletes the spoke's ProviderConfig and revokes its agent. Nothing on the spoke is deleted.
If the ProviderConfig comes from git, take it out there first.

A spoke that still has Objects is refused. For a cluster that is gone for good, --orphan removes
it anyway: its Objects stay until they are deleted or moved, and then no longer wait for it.`,
		Example: "  axle spoke drain edge-1 && axle spoke remove edge-1\n  axle spoke remove edge-2 --orphan",
		Args:    cobra.ExactArgs(1),
	}
	var namespace string
	command.AddHubNamespaceFlag(cmd.Flags(), &namespace)
	orphan := cmd.Flags().Bool("orphan", false, "Give up the resources that Objects have on the spoke")
	s := command.NewSession(cmd)
	s.CompleteArgs(command.SpokeNames)
	s.Run(func(ctx context.Context, args []string) error {
		spoke := args[0]
		objects, err := countObjects(ctx, s.Hub, spoke)
		if err != nil {
			return err
		}
		if objects > 0 && !*orphan {
			return fmt.Errorf("spoke %s still has Objects (%d): drain it or delete them, or pass --orphan if it is gone for good", spoke, objects)
		}
		if err := deleteProviderConfig(ctx, s.Hub, spoke, *orphan); err != nil {
			return err
		}
		if err := enrolment.Revoke(ctx, s.Hub, namespace, spoke); err != nil {
			return err
		}
		return s.Printf("spoke %s removed; Objects orphaned: %d", spoke, objects)
	})
	return cmd
}

// countObjects counts the Objects that name a spoke which is to be removed. It fails if there is no such
// spoke, or if a Source would create it again, since its agent would then be revoked for nothing.
func countObjects(ctx context.Context, h hubclient.Client, spoke string) (n int, err error) {
	config := &spokev1.ProviderConfig{}
	if err := h.Get(ctx, client.ObjectKey{Name: spoke}, config); err != nil {
		return 0, err
	}
	// A Source that prunes annotates a spoke that has left its folder. Without the annotation, the spoke
	// is still in git. A Source that does not prune gives no such sign, and does not block the removal.
	if source := config.Annotations[fleetv1.AnnotationSource]; config.Annotations[keys.AnnotationPrunedBy] == "" {
		if prunes, err := sourcePrunes(ctx, h, source); err != nil {
			return 0, err
		} else if prunes {
			return 0, fmt.Errorf("spoke %s comes from Source %s, which would make it again: take its file out of git, and wait until `kubectl get sources` shows that", spoke, source)
		}
	}
	err = h.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		if hubclient.SpokeOfObject(u) == spoke {
			n++
		}
		return nil
	})
	return n, err
}

// sourcePrunes reports whether there is a Source of that name that prunes and is not suspended.
func sourcePrunes(ctx context.Context, h hubclient.Client, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	source := &fleetv1.Source{}
	err := h.Get(ctx, client.ObjectKey{Name: name}, source)
	return err == nil && source.Spec.Prune && !source.Spec.Suspend, client.IgnoreNotFound(err)
}

// deleteProviderConfig deletes the spoke's ProviderConfig. With orphan, that does not wait for the spoke's Objects,
// which then leave their resources behind.
func deleteProviderConfig(ctx context.Context, h hubclient.Client, spoke string, orphan bool) error {
	if err := h.Delete(ctx, &spokev1.ProviderConfig{ObjectMeta: metav1.ObjectMeta{Name: spoke}}); err != nil || !orphan {
		return err
	}
	err := hubclient.Edit(ctx, h, spoke, func(config *spokev1.ProviderConfig) error {
		if config.DeletionTimestamp == nil {
			return fmt.Errorf("ProviderConfig %s has been made again: take it out of git first", spoke)
		}
		controllerutil.RemoveFinalizer(config, keys.FinalizerSpoke)
		return nil
	})
	return client.IgnoreNotFound(err)
}
