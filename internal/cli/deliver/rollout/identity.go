package rollout

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// reclaimFor is how long a spoke's Objects take their resources from another hub. It ends by itself,
// so that two hubs cannot take a resource from each other for ever.
const reclaimFor = 10 * time.Minute

// Accept records the cluster that the hub last found behind a spoke. It returns that, and the one
// that was recorded before.
func (h Hub) Accept(ctx context.Context, spoke string) (found, previous string, err error) {
	err = edit(ctx, h, spoke, func(config *kubernetesv1alpha1.ProviderConfig) error {
		found, previous = config.Status.Cluster, config.Annotations[kubernetesv1alpha1.AnnotationRecordedCluster]
		if found == "" {
			return fmt.Errorf("the hub has identified no cluster for spoke %s: see the conditions of its ProviderConfig", spoke)
		}
		metav1.SetMetaDataAnnotation(&config.ObjectMeta, kubernetesv1alpha1.AnnotationRecordedCluster, found)
		return nil
	})
	return found, previous, err
}

// Reclaim lets the spoke's Objects take their resources from another hub for a while. It returns the
// names of those that wait for it.
func (h Hub) Reclaim(ctx context.Context, spoke string, now time.Time) (objects []string, until time.Time, err error) {
	// They are listed first, since the hub acts at once.
	err = h.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		if spokeOfObject(u) == spoke && xr.Condition(u, keys.Synced).Reason == keys.ReasonHeldByAnotherHub {
			objects = append(objects, u.GetName())
		}
		return nil
	})
	if err != nil {
		return nil, until, err
	}
	until = now.Add(reclaimFor).UTC()
	return objects, until, edit(ctx, h, spoke, func(config *kubernetesv1alpha1.ProviderConfig) error {
		metav1.SetMetaDataAnnotation(&config.ObjectMeta, keys.AnnotationReclaimUntil, until.Format(time.RFC3339))
		return nil
	})
}
