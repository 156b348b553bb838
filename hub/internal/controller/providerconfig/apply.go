package providerconfig

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/delivery"
)

// applySpec connects or disconnects the spoke, and writes nothing. It returns the state of the agent,
// and when to reconcile again if no watch would tell of new credentials.
func (r *reconciler) applySpec(ctx context.Context, s *spoke, config *spokev1.ProviderConfig) (agent delivery.Agent, recheck time.Duration) {
	s.register(config)
	agent = r.h.Fleet.Agent(config.Name)
	if config.Pull() {
		s.disconnect()
		return agent, 0
	}
	wanted := r.provider.credentials.read(ctx, config)
	s.setAgent(agent, meta.IsStatusConditionTrue(config.Status.Conditions, keys.AgentConnected))
	s.useCredentials(wanted)
	if wanted.fromFile {
		recheck = rereadFiles
	}
	return agent, recheck
}

// applyFinalizer keeps a deleted ProviderConfig until its spoke has no Objects, and reports whether it has let it go.
func (r *reconciler) applyFinalizer(ctx context.Context, s *spoke, config *spokev1.ProviderConfig) (released bool, _ error) {
	keep := config.DeletionTimestamp == nil || r.objects.inUse(config.Name)
	return !keep, s.writes.track(config, func() error { return setFinalizer(ctx, r.h.Client, config, keys.FinalizerSpoke, keep) })
}

// recordCluster stores the ID of a cluster that may get deliveries, and only then lets it have any.
func (r *reconciler) recordCluster(ctx context.Context, s *spoke, seen snapshot) error {
	config := seen.config
	if found, _ := seen.foundCluster(); expectedClusterOf(config).decide(found) == recordFirst {
		patch := client.MergeFromWithOptions(config.DeepCopy(), client.MergeFromWithOptimisticLock{})
		metav1.SetMetaDataAnnotation(&config.ObjectMeta, spokev1.AnnotationRecordedCluster, found)
		if err := s.writes.track(config, func() error { return r.h.Client.Patch(ctx, config, patch) }); err != nil {
			return fmt.Errorf("record the cluster of spoke %s: %w", config.Name, err)
		}
		s.register(config)
	}
	return nil
}

func (r *reconciler) writeStatus(ctx context.Context, s *spoke, config *spokev1.ProviderConfig, next spokev1.ProviderConfigStatus) error {
	if equality.Semantic.DeepEqual(config.Status, next) {
		return nil
	}
	config.Status = next
	return s.writes.track(config, func() error { return r.h.Client.Status().Update(ctx, config) })
}

func setFinalizer(ctx context.Context, c client.Writer, o client.Object, finalizer string, wanted bool) error {
	// What is being deleted can gain no finalizer.
	if wanted == controllerutil.ContainsFinalizer(o, finalizer) || (wanted && o.GetDeletionTimestamp() != nil) {
		return nil
	}
	before, _ := o.DeepCopyObject().(client.Object)
	if wanted {
		controllerutil.AddFinalizer(o, finalizer)
	} else {
		controllerutil.RemoveFinalizer(o, finalizer)
	}
	return c.Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// ownWrites remembers the resource versions that the last reconcile replaced, so that the next one does
// not act on a cache that has yet to see those writes.
type ownWrites struct{ replaced []string }

// track runs write, which updates o in place.
func (w *ownWrites) track(o client.Object, write func() error) error {
	before := o.GetResourceVersion()
	err := write()
	if err == nil && o.GetResourceVersion() != before {
		w.replaced = append(w.replaced, before)
	}
	return err
}

// cacheIsBehind reports whether cached is a version that has been replaced. If not, the writes are forgotten.
func (w *ownWrites) cacheIsBehind(cached client.Object) bool {
	if slices.Contains(w.replaced, cached.GetResourceVersion()) {
		return true
	}
	w.replaced = nil
	return false
}
