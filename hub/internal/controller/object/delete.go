package object

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// reconcileDelete returns nil once a deleted Object has nothing left to clean up, and the removal of its
// finalizer is queued.
func (r *reconciler) reconcileDelete(ctx context.Context, s *snapshot, m *memory) error {
	if !slices.Contains(s.item.Finalizers, keys.FinalizerObject) {
		m.requests.withdraw()
		return nil
	}
	if err := r.deleter.finalize(ctx, s, m); err != nil {
		return err
	}
	r.memories.update(s.id, func(m *memory) { m.finalized = s.item })
	r.finalizerQueue.Add(s.id)
	return nil
}

// reconcileGone cleans up after an Object that no longer exists. Its finalizer may have been removed by
// hand, in which case its resources stay on their spokes.
func (r *reconciler) reconcileGone(ctx context.Context, id lineage.ID, m *memory, gone goneObject) error {
	if gone.unfinalized != nil {
		if err := r.finalizeGone(ctx, gone.unfinalized, m); isBlocked(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	m.requests.withdraw()
	if gone.last != nil {
		if err := r.deleter.finalizers.remove(ctx, gone.last, recordedReferents(gone.last)); err != nil {
			return err
		}
	}
	r.hub.waiting.Forget(id)
	r.fence.Forget(id)
	r.deleter.usages.Forget(id)
	r.pauses.Forget(id)
	r.memories.forget(id)
	return nil
}

// finalizeGone does for an Object that was deleted in spite of its finalizer what the finalizer was for.
func (r *reconciler) finalizeGone(ctx context.Context, last *store.Item, m *memory) error {
	s, err := newSnapshot(last)
	if err != nil {
		return err
	}
	if paused, err := r.checkPause(ctx, s); paused != nil || err != nil {
		return err
	}
	return r.deleter.finalize(ctx, s, m)
}

// A deleter cleans up what a deleted Object has on its spokes and on the hub.
type deleter struct {
	causes     *removal.Causes
	usages     *inuse.Guard
	retirer    retirer
	finalizers referenceFinalizers
	secrets    connection.Publisher
}

// finalize returns nil once nothing is left.
func (d *deleter) finalize(ctx context.Context, s *snapshot, m *memory) error {
	st, err := stateOf(s.object)
	if err != nil {
		return err
	}
	cause, err := d.causeOf(ctx, s.item, &m.cause)
	if err != nil {
		return err
	}
	if !cause.Orphans() {
		if referrers := referrersOf(s.item); len(referrers) > 0 {
			return blocked.Waitingf("waiting for the Objects that refer to it to be deleted: %s", strings.Join(referrers, ", "))
		}
		if err := d.usages.Check(ctx, s.id, s.id.GroupKind, s.item); err != nil {
			return err
		}
	}
	rs, err := d.plan(ctx, s, st.targets, cause)
	if err != nil {
		return err
	}
	if _, err := d.retirer.remove(ctx, s, m, rs); err != nil {
		return err
	}
	// provider-kubernetes sets reference finalizers without a record, so the spec's references count too.
	references, _ := referencesOf(s.object.Spec.References)
	for _, r := range references {
		st.referents = append(st.referents, lineage.Reference(removal.NameOf(r.ref)))
	}
	err = d.finalizers.remove(ctx, s.item, st.referents)
	if secret, ok := connectionSecretOf(s); ok {
		return cmp.Or(err, d.secrets.Unpublish(ctx, secret))
	}
	return err
}

// knownCause is why the Object with this UID is being deleted.
type knownCause struct {
	uid   types.UID
	cause deletion.Cause
}

// causeOf returns why an Object is being deleted. It finds that out only once, because the evidence (a
// parent, a CRD or a namespace that is being deleted) may be gone later.
func (d *deleter) causeOf(ctx context.Context, item *store.Item, known *knownCause) (deletion.Cause, error) {
	if known.uid != item.UID {
		cause, err := d.causes.Of(ctx, objectv1.ObjectKind, item, removal.DataOf(item.Unstructured()).Possible())
		if err != nil {
			return "", err
		}
		*known = knownCause{item.UID, cause}
	}
	if orphan.Requested(item) { // A second deletion can add --cascade=orphan.
		return deletion.Orphaned, nil
	}
	return known.cause, nil
}

// plan returns the retirements of all of a deleted Object's targets. The deletion names only the current
// one, so the earlier ones go as after any change of target, and their data is retained.
func (d *deleter) plan(ctx context.Context, s *snapshot, targets target.Records, cause deletion.Cause) (retirements, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	record := recordAtDeletion(s.object, s.policy, targets.Current())
	current, err := d.retirer.plan(ctx, s, target.Records{record}, cause, false)
	if err != nil {
		return nil, err
	}
	current[0].request.Observed = record.Own && !s.policy.Update
	if !cause.Orphans() {
		cause = deletion.TargetChanged
	}
	earlier, err := d.retirer.plan(ctx, s, targets.Earlier(), cause, false)
	return append(earlier, current...), err
}
