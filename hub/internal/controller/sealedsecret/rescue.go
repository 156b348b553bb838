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

// A lastSecret is a Secret as its SealedSecret last controlled it.
type lastSecret struct {
	secret *corev1.Secret
	// freedAt is when it was taken out of the garbage collector's reach.
	freedAt time.Time
}

func (u *unsealer) remember(name client.ObjectKey, last lastSecret) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.controlled[name] = last
}

// reconcileDelete leaves the Secret of a deleted SealedSecret to the garbage collector, unless the
// SealedSecret went with its CRD. A finalizer would keep the collector from coming first, but it
// would also block deletion once the Sealed Secrets controller has taken over from the hub.
func (u *unsealer) reconcileDelete(ctx context.Context, name client.ObjectKey) (ctrl.Result, error) {
	u.mu.Lock()
	last := u.controlled[name]
	u.mu.Unlock()
	if last.secret == nil || !last.freedAt.IsZero() && time.Since(last.freedAt) >= collectorLag {
		u.forget(name)
		return ctrl.Result{}, nil
	}
	cause, err := u.causes.Of(ctx, sealedSecretKind, &metav1.ObjectMeta{Name: name.Name}, true)
	if err != nil {
		return ctrl.Result{}, err
	}
	if deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Deleted {
		u.forget(name)
		return ctrl.Result{}, nil
	}
	if err := u.free(ctx, last.secret); err != nil {
		return ctrl.Result{}, fmt.Errorf("keep Secret %s: %w", name, err)
	}
	if last.freedAt.IsZero() {
		u.remember(name, lastSecret{last.secret, time.Now()})
	}
	return ctrl.Result{RequeueAfter: collectorLag}, nil
}

// free takes the owner reference off a Secret, or makes the Secret again if the collector was faster.
func (u *unsealer) free(ctx context.Context, was *corev1.Secret) error {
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
