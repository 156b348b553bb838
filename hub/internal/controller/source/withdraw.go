package source

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// withdraw ends a deleted Source.
func (p *pass) withdraw(ctx context.Context) error {
	p.pollers.forget(p.src.Name)
	if !controllerutil.ContainsFinalizer(p.src, finalizer) {
		p.undecided = true
		return nil
	}
	cause, err := p.Causes.Of(ctx, sourceKind, p.src, true)
	if err != nil {
		return err
	}
	p.rev, p.answersSync = &revision{id: digest([]byte(p.src.UID))}, true
	leavers, err := p.findLeavers(ctx, cause)
	if err != nil {
		return err
	}
	if err := p.keepSpokes(ctx, nil, leavers); err != nil {
		return err
	}
	p.change = nil // Nothing is to replace them.
	if err := p.prune(ctx, leavers); err != nil || p.failure != nil {
		return errors.Join(err, p.record(ctx))
	}
	p.undecided = true
	return client.IgnoreNotFound(p.patch(ctx, func() { controllerutil.RemoveFinalizer(p.src, finalizer) }))
}

// noteOrphaning passes every event. The garbage collector removes the finalizer that marks an
// orphaning deletion at once, so a pass may never see it.
func (r *reconciler) noteOrphaning() predicate.Predicate {
	notes := predicate.NewPredicateFuncs(func(src client.Object) bool {
		if src.GetDeletionTimestamp() != nil && orphan.Asked(src) {
			r.orphaning.Store(src.GetUID(), true)
		}
		return true
	})
	notes.DeleteFunc = func(e event.DeleteEvent) bool {
		r.orphaning.Delete(e.Object.GetUID())
		return true
	}
	return notes
}

// recordOrphaning keeps what noteOrphaning saw, for a hub that restarts before the Source is gone.
func (p *pass) recordOrphaning(ctx context.Context) error {
	_, seen := p.orphaning.Load(p.src.UID)
	if !seen && !orphan.Asked(p.src) || !controllerutil.ContainsFinalizer(p.src, finalizer) ||
		p.src.Annotations[removal.AnnotationCause] == string(deletion.Orphaned) {
		return nil
	}
	return p.patch(ctx, func() {
		metav1.SetMetaDataAnnotation(&p.src.ObjectMeta, removal.AnnotationCause, string(deletion.Orphaned))
	})
}
