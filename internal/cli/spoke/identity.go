package spoke

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// reclaimDuration is how long a spoke's Objects take their resources from another hub. It ends by itself,
// so that two hubs cannot take a resource from each other for ever.
const reclaimDuration = 10 * time.Minute

func acceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept NAME",
		Short: "Deliver to the new cluster that a spoke leads to",
		Long: `A spoke remembers its cluster by the UID of kube-system, and the hub delivers nothing to another.
This accepts the cluster that the hub has found in its place, which the ProviderConfig's condition
Identified names. All the spoke's Objects are then applied there. Nothing is deleted from the old one.`,
		Example: "  axle spoke accept prod-eu",
		Args:    cobra.ExactArgs(1),
	}
	s := command.NewSession(cmd)
	s.CompleteArgs(command.SpokeNames)
	s.Run(func(ctx context.Context, args []string) error {
		switch found, previous, err := acceptCluster(ctx, s.Hub, args[0]); {
		case err != nil:
			return err
		case found == previous:
			return s.Printf("spoke %s is cluster %s already, and the hub has found no other", args[0], found)
		case previous == "":
			return s.Printf("spoke %s is now cluster %s", args[0], found)
		default:
			return s.Printf("spoke %s is now cluster %s; what was delivered to %s stays there", args[0], found, previous)
		}
	})
	return cmd
}

func reclaimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reclaim NAME",
		Short: "Take a spoke's resources over from another hub",
		Long: `An Object whose resource another hub has delivered leaves it alone. For the next ten minutes the
spoke's Objects take such resources over. Use it once the other hub is gone, or no longer wants them.`,
		Example: "  axle spoke reclaim prod-eu",
		Args:    cobra.ExactArgs(1),
	}
	s := command.NewSession(cmd)
	s.CompleteArgs(command.SpokeNames)
	s.Run(func(ctx context.Context, args []string) error {
		objects, until, err := startReclaim(ctx, s.Hub, args[0], time.Now())
		if err != nil {
			return err
		}
		return s.Print(nil, func(p output.Printer) {
			p.Line(fmt.Sprintf("spoke %s takes resources over from other hubs until %s; Objects waiting: %d", args[0], until.Format(time.RFC3339), len(objects)))
			for _, name := range objects {
				p.Line("Object " + name + " will take its resource over")
			}
		})
	})
	return cmd
}

// acceptCluster records the cluster that the hub last found behind a spoke. It returns that, and the one
// that was recorded before.
func acceptCluster(ctx context.Context, h hubclient.Client, spoke string) (found, previous string, err error) {
	err = hubclient.Edit(ctx, h, spoke, func(config *spokev1.ProviderConfig) error {
		found, previous = config.Status.Cluster, config.Annotations[spokev1.AnnotationRecordedCluster]
		if found == "" {
			return fmt.Errorf("the hub has identified no cluster for spoke %s: see the conditions of its ProviderConfig", spoke)
		}
		metav1.SetMetaDataAnnotation(&config.ObjectMeta, spokev1.AnnotationRecordedCluster, found)
		return nil
	})
	return found, previous, err
}

// startReclaim lets the spoke's Objects take their resources from another hub for a while. It returns the
// names of the Objects that another hub stalls.
func startReclaim(ctx context.Context, h hubclient.Client, spoke string, now time.Time) (objects []string, until time.Time, err error) {
	// The Objects are listed before the annotation is set, since the hub acts on it at once.
	err = h.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		if hubclient.SpokeOfObject(u) == spoke && xr.Condition(u, keys.Synced).Reason == keys.ReasonHeldByAnotherHub {
			objects = append(objects, u.GetName())
		}
		return nil
	})
	if err != nil {
		return nil, until, err
	}
	until = now.Add(reclaimDuration).UTC()
	return objects, until, hubclient.Edit(ctx, h, spoke, func(config *spokev1.ProviderConfig) error {
		metav1.SetMetaDataAnnotation(&config.ObjectMeta, keys.AnnotationReclaimUntil, until.Format(time.RFC3339))
		return nil
	})
}
