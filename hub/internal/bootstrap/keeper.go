package bootstrap

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
)

// Keep has the leader put back a CRD whose schema someone replaces, since the API server drops the
// fields that a schema lacks. A CRD that is deleted stays so until the next start.
func Keep(mgr manager.Manager) manager.RunnableFunc {
	return func(ctx context.Context) error {
		wanted, err := keptCRDs()
		if err != nil {
			return err
		}
		q := queue.New(queue.Options[string]{Kind: "CustomResourceDefinition", Reconcile: func(ctx context.Context, name string) (time.Duration, error) {
			have := &crd{}
			if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, have); err != nil || have.DeletionTimestamp != nil {
				return 0, client.IgnoreNotFound(err)
			}
			want := &crd{}
			if err := json.Unmarshal(wanted[name], want); err != nil {
				return 0, err
			}
			next := upgraded(have, want)
			if next == nil {
				return 0, nil
			}
			log.FromContext(ctx).Info("Putting back a CRD that was changed", "name", name)
			return 0, mgr.GetClient().Update(ctx, next)
		}})
		kind := changes.Metadata(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		err = changes.Follow(ctx, mgr.GetCache(), kind, func(before, after *metav1.PartialObjectMetadata) {
			if after != nil && wanted[after.Name] != nil && (before == nil || before.Generation != after.Generation) {
				q.Add(after.Name)
			}
		})
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("keep the CRDs: %w", err)
		}
		for name := range wanted {
			q.Resync(name) // It may have changed while this replica stood by.
		}
		q.Run(ctx)
		return nil
	}
}

// keptCRDs returns the CRDs to keep as JSON, which takes a fraction of the memory of a decoded schema.
func keptCRDs() (map[string][]byte, error) {
	// The hub adds nothing to the CRD of SealedSecrets, which may also come from that project's chart.
	wanted, err := wantedCRDs(Options{SealedSecrets: false})
	kept := make(map[string][]byte, len(wanted))
	for name, want := range wanted {
		if err == nil {
			kept[name], err = json.Marshal(want)
		}
	}
	return kept, err
}
