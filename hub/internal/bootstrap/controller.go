package bootstrap

import (
	"context"
	"encoding/json"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
)

// NewCRDController returns the controller that restores one of the hub's CRDs when someone replaces its schema,
// since the API server drops the fields that a schema lacks. A CRD that is deleted stays so until the next start.
func NewCRDController(mgr manager.Manager) manager.Runnable {
	r := &crdReconciler{mgr: mgr}
	r.controller = fair.NewController(fair.Options[string]{Kind: "CustomResourceDefinition", Watch: r.watch, Reconciler: r})
	return r.controller
}

type crdReconciler struct {
	mgr        manager.Manager
	controller *fair.Controller[string]
	// wanted holds the CRDs by name as JSON, which takes a fraction of the memory of a decoded schema.
	wanted map[string][]byte
}

func (r *crdReconciler) watch(ctx context.Context) error {
	// The hub adds nothing to the CRD of SealedSecrets, which may also come from that project's chart.
	all, err := wantedCRDs(Options{SealedSecrets: false})
	if err != nil {
		return err
	}
	r.wanted = make(map[string][]byte, len(all))
	for name, want := range all {
		if r.wanted[name], err = json.Marshal(want); err != nil {
			return fmt.Errorf("encode the CRD %s: %w", name, err)
		}
		r.controller.Resync(name) // It may have changed while this replica stood by.
	}
	kind := changes.Metadata(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	return changes.Follow(ctx, r.mgr.GetCache(), kind, func(before, after *metav1.PartialObjectMetadata) {
		if after != nil && r.wanted[after.Name] != nil && (before == nil || before.Generation != after.Generation) {
			r.controller.Add(after.Name)
		}
	})
}

func (r *crdReconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	have, want := &crd{}, &crd{}
	if err := r.mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, have); err != nil || have.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := json.Unmarshal(r.wanted[name], want); err != nil {
		return reconcile.Result{}, err
	}
	next := upgraded(have, want)
	if next == nil {
		return reconcile.Result{}, nil
	}
	log.FromContext(ctx).Info("Putting back a CRD that was changed")
	return reconcile.Result{}, r.mgr.GetClient().Update(ctx, next)
}
