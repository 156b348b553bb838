package usage

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// admissionLag gives the API server about 5 s to see that a Usage is gone.
var admissionLag = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 9}

// reconcileDelete lets a deleted Usage go. A composed one that goes with its composite, or with its
// user, first waits for that user: this is what orders the deletion of a Composition's resources.
func (r *reconciler) reconcileDelete(ctx context.Context, u *v1beta1.Usage, used, user *store.Item) error {
	if ref, composed := lineage.Parent(u); composed && user != nil {
		parent, err := r.get(ctx, u, ref)
		if err != nil || user.DeletionTimestamp != nil || (parent != nil && parent.DeletionTimestamp != nil) {
			return err
		}
	}
	if !controllerutil.RemoveFinalizer(u, finalizer) {
		return nil
	}
	if err := r.h.Client.Update(ctx, u); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.replayDeletion(ctx, u, used)
}

// replayDeletion deletes the used resource of a Usage that has just gone, if the Usage has
// spec.replayDeletion, the resource is annotated for it, and no other Usage protects it.
func (r *reconciler) replayDeletion(ctx context.Context, u *v1beta1.Usage, used *store.Item) error {
	if !ptr.Deref(u.Spec.ReplayDeletion, false) || used == nil || used.DeletionTimestamp != nil {
		return nil
	}
	policy, asked := used.Annotations[admission.AnnotationDeletionAttempt]
	if !asked {
		return nil
	}
	usages, err := inuse.Protecting(ctx, r.h.Client, inuse.KindOf(u.Spec.Of).GroupKind(), used)
	if err != nil || slices.ContainsFunc(usages, func(other *v1beta1.Usage) bool { return other.UID != u.UID && other.DeletionTimestamp == nil }) {
		return err
	}
	err = retry.OnError(admissionLag, apierrors.IsForbidden, func() error {
		return r.h.Client.Delete(ctx, used.Unstructured(), client.Preconditions{UID: &used.UID}, client.PropagationPolicy(metav1.DeletionPropagation(policy)))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("replay the deletion of %s %s: %w", used.Kind, used.Name, err)
	}
	return nil
}
