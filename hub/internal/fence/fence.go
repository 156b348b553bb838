// Package fence keeps whatever descends from a claim inside the claim's Environment and namespace.
//
// A controller makes one Fence. Each time that it reconciles a resource, the subject, it asks the Fence
// whose that is, and then checks what it may do. A check returns nil, a *blocked.Error, or another error
// if the hub could not be read. The Fence wakes a blocked subject when the answer may have changed.
//
// Start reading at checker.go. owner.go finds out whose a resource is, team.go has the rules that need
// only names and labels, and access.go has those that read further resources.
package fence

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
// Without it, deleting or narrowing an Environment would leave its claims unfenced instead of stopping them.
const AnnotationEnvironment = xr.AnnotationEnvironment

// ReasonRefused is the reason of a refusal, and of the condition that reports it.
const ReasonRefused = "Fenced"

// IsRefused reports whether err is a refusal by the fence, rather than a wait for its answer.
func IsRefused(err error) bool {
	return blocked.IsStalled(err) && blocked.As(err).Reason == ReasonRefused
}

func refuse(format string, args ...any) error {
	return blocked.Stalledf(ReasonRefused, format, args...)
}

// A Fence answers one controller's questions.
type Fence struct {
	host        *host.Host
	resources   *watched.Set
	credentials CredentialIndex
	wake        func(lineage.ID)
	// waiting links each subject to what it read. An ID without a name stands for a whole kind.
	waiting waiters.Set[lineage.ID, lineage.ID]

	mu sync.Mutex
	// cached is nil while the snapshot has to be read again.
	cached *snapshot
}

// AddToScheme registers the kinds that a Fence reads. Call it before the manager starts.
func AddToScheme(h *host.Host) error { return fleetv1alpha1.AddToScheme(h.Manager.GetScheme()) }

// New returns a Fence that works until ctx ends. It calls wake, which must not block, with each
// subject whose answers may have changed since it was last checked.
func New(ctx context.Context, h *host.Host, wake func(lineage.ID)) (*Fence, error) {
	f := &Fence{host: h, wake: wake}
	f.resources = watched.New(ctx, h.Store, f.resourceChanged)
	return f, errors.Join(
		f.watchSnapshot(ctx),
		changes.Follow(ctx, h.Manager.GetCache(), &fleetv1alpha1.Source{}, f.sourceChanged),
		changes.Follow(ctx, h.Manager.GetCache(), &corev1.Secret{}, func(before, after *corev1.Secret) {
			f.waiting.Wake(secretID(client.ObjectKeyFromObject(cmp.Or(after, before))), f.wake)
		}))
}

// Forget ends the wake-ups of a subject that is gone.
func (f *Fence) Forget(subject lineage.ID) { f.waiting.Forget(subject) }

// sourceChanged wakes the subjects that use a Secret which the Source named, or names now.
func (f *Fence) sourceChanged(before, after *fleetv1alpha1.Source) {
	if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	for secret := range SourceCredentials(f.host.Namespace, *cmp.Or(before, after), *cmp.Or(after, before)) {
		f.waiting.Wake(secretID(secret), f.wake)
	}
}

func (f *Fence) resourceChanged(e watched.Event) {
	if e.Before != nil && e.After != nil && onlyStatusChanged(e.Before, e.After) {
		return
	}
	f.waiting.Wake(e.ID, f.wake)
	f.waiting.Wake(lineage.ID{GroupKind: e.ID.GroupKind}, f.wake)
}

func onlyStatusChanged(a, b *store.Item) bool {
	return a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}
