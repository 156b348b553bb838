package sealedsecret

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// collectorLag is how long the garbage collector may still act on an owner reference that is gone.
const collectorLag = 10 * time.Second

// reconcileDelete leaves the Secret of a deleted SealedSecret to the garbage collector, unless the
// SealedSecret went with its CRD. A finalizer would keep the collector from coming first, but it
// would also block deletion once the Sealed Secrets controller has taken over from the hub.
func (u *unsealer) reconcileDelete(ctx context.Context, name client.ObjectKey) (ctrl.Result, error) {
	last, _ := u.states.get(name)
	if last.controlled == nil || !last.releasedAt.IsZero() && time.Since(last.releasedAt) >= collectorLag {
		u.forget(name)
		return ctrl.Result{}, nil
	}
	// The namespace is left out, which saves reading it: the Secret goes with its namespace in any case.
	cause, err := u.causes.Of(ctx, sealedSecretKind, &metav1.ObjectMeta{Name: name.Name}, true)
	if err != nil {
		return ctrl.Result{}, err
	}
	if deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Deleted {
		u.forget(name)
		return ctrl.Result{}, nil
	}
	if err := u.release(ctx, last.controlled); err != nil {
		return ctrl.Result{}, fmt.Errorf("keep Secret %s: %w", name, err)
	}
	if last.releasedAt.IsZero() {
		u.states.update(name, func(st *state) { st.releasedAt = time.Now() })
	}
	return ctrl.Result{RequeueAfter: collectorLag}, nil
}

func (u *unsealer) forget(name client.ObjectKey) {
	u.states.forget(name)
	u.conflicts.Forget(name)
}

// release takes the owner reference off a Secret, or makes the Secret again if the collector was faster.
func (u *unsealer) release(ctx context.Context, was *corev1.Secret) error {
	live := &corev1.Secret{}
	switch err := u.live.Get(ctx, client.ObjectKeyFromObject(was), live); {
	case apierrors.IsNotFound(err):
		again := was.DeepCopy()
		again.ObjectMeta = metav1.ObjectMeta{
			Namespace: was.Namespace, Name: was.Name, Labels: again.Labels, Annotations: again.Annotations,
			OwnerReferences: lineage.WithoutController(was),
		}
		if err = u.client.Create(ctx, again); apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return client.IgnoreNotFound(err)
	case err != nil:
		return err
	}
	if owner := metav1.GetControllerOfNoCopy(live); owner == nil || owner.UID != metav1.GetControllerOfNoCopy(was).UID {
		return nil
	}
	live.OwnerReferences = lineage.WithoutController(live)
	return u.client.Update(ctx, live)
}
