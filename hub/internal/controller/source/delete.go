package source

import (
	"context"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// reconcileDelete prunes a deleted Source as if its folder were empty, and then removes its finalizer.
func (s *syncer) reconcileDelete(ctx context.Context, o *observer, snap *snapshot, out *outcome) error {
	src := snap.source
	if err := s.recordOrphaning(ctx, src); err != nil {
		return err
	}
	if err := s.writer.updateFinalizer(ctx, src); err != nil {
		return err
	}
	if src.Spec.Suspend {
		out.fail(suspended())
		return nil
	}
	stored, err := s.writer.loadInventory(src)
	if err != nil {
		return err
	}
	s.pollers.forget(src.Name)
	if !controllerutil.ContainsFinalizer(src, finalizer) {
		out.silent = true
		return nil
	}

	cause, err := s.host.Causes.Of(ctx, fence.SourceKind, src, true)
	if err != nil {
		return err
	}
	snap.revision, out.answersSync = &revision{id: digest([]byte(src.UID))}, true
	left, err := o.observeStale(ctx, stored, cause)
	if err != nil {
		return err
	}
	if err := cancelDrains(ctx, s.host.Store, src.Name, nil, left); err != nil {
		return err
	}
	s.gate.change = nil // Nothing replaces the resources, so there is no health to wait for.
	if err := s.prune(ctx, o, snap, left.stale, left.inventory, out); err != nil || out.failure != nil {
		return errors.Join(err, s.writer.saveInventory(ctx, src, left.inventory, snap.confirmed()))
	}
	out.silent = true
	return s.writer.removeFinalizer(ctx, src)
}

// noteOrphaning passes every event, and adds to uids the Sources that are deleted with --cascade=orphan.
// The garbage collector removes the finalizer that shows this at once, so a reconcile may never see it.
func noteOrphaning(uids *sync.Map) predicate.Predicate {
	notes := predicate.NewPredicateFuncs(func(src client.Object) bool {
		if src.GetDeletionTimestamp() != nil && orphan.Requested(src) {
			uids.Store(src.GetUID(), true)
		}
		return true
	})
	notes.DeleteFunc = func(e event.DeleteEvent) bool {
		uids.Delete(e.Object.GetUID())
		return true
	}
	return notes
}

// recordOrphaning writes to the Source what noteOrphaning saw, for a hub that restarts before the Source is gone.
func (s *syncer) recordOrphaning(ctx context.Context, src *fleet.Source) error {
	_, seen := s.orphaning.Load(src.UID)
	if !seen && !orphan.Requested(src) || !controllerutil.ContainsFinalizer(src, finalizer) ||
		src.Annotations[removal.AnnotationCause] == string(deletion.Orphaned) {
		return nil
	}
	return s.writer.patch(ctx, src, func() {
		metav1.SetMetaDataAnnotation(&src.ObjectMeta, removal.AnnotationCause, string(deletion.Orphaned))
	})
}
