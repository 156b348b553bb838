// Package fence keeps whatever descends from a claim inside the claim's Environment and namespace.
//
// A controller makes one Fence, and asks it for a Pass each time it reconciles a resource. The
// Pass's checks return nil, a *blocked.Error, or another error if the hub could not be read. The fence
// wakes a blocked subject when the answer may have changed.
package fence

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// AnnotationEnvironment records, on a composite, the Environment that its claim was last seen in.
// Without it, deleting or narrowing an Environment would set its claims free instead of stopping them.
const AnnotationEnvironment = xr.AnnotationEnvironment

// ReasonRefused is the reason of a refusal, and of the condition that reports it.
const ReasonRefused = "Fenced"

// IsRefused reports whether err is the fence's final no, rather than a wait for the answer.
func IsRefused(err error) bool {
	return blocked.IsStalled(err) && blocked.As(err).Reason == ReasonRefused
}

func refuse(format string, args ...any) error {
	return blocked.Stalledf(ReasonRefused, format, args...)
}

// orAbsent returns err, or else the wait for a resource that does not exist.
func orAbsent(err error) error { return cmp.Or(err, blocked.Waitingf("it does not exist")) }

// A Fence answers one controller's questions.
type Fence struct {
	h         *host.Host
	resources *watched.Set
	wake      func(lineage.ID)
	waiting   waiters.Set[lineage.ID, lineage.ID]

	credentials credentials

	mu sync.Mutex
	// known is nil while it has to be read again.
	known *snapshot
}

// AddToScheme registers the kinds that a Fence reads. Call it before the manager starts.
func AddToScheme(h *host.Host) error { return fleetv1alpha1.AddToScheme(h.Manager.GetScheme()) }

// New returns a Fence that works until ctx ends. It calls wake, which must not block, with each
// subject whose answers may have changed since its last Pass.
func New(ctx context.Context, h *host.Host, wake func(lineage.ID)) (*Fence, error) {
	f := &Fence{h: h, wake: wake}
	f.resources = watched.New(ctx, h.Store, f.resourceChanged)
	return f, errors.Join(f.followRules(ctx), changes.Follow(ctx, h.Manager.GetCache(), &corev1.Secret{}, func(before, after *corev1.Secret) {
		secret := cmp.Or(after, before)
		f.waiting.Wake(secretID(secret.Namespace, secret.Name), f.wake)
	}))
}

// Forget ends the wake-ups of a subject that is gone.
func (f *Fence) Forget(subject lineage.ID) { f.waiting.Forget(subject) }

func (f *Fence) resourceChanged(e watched.Event) {
	if b, a := e.Before, e.After; b != nil && a != nil && b.GetGeneration() == a.GetGeneration() && sameMarks(b, a) {
		return
	}
	f.credentials.byConfig.Delete(e.ID)
	f.waiting.Wake(e.ID, f.wake)
	f.waiting.Wake(lineage.ID{GroupKind: e.ID.GroupKind}, f.wake)
}

func sameMarks(a, b *store.Item) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		equality.Semantic.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}
