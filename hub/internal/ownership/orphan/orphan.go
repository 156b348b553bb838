// Package orphan keeps the hub from undoing a deletion with --cascade=orphan.
//
// Such a deletion is three writes: the owner gets a finalizer, the garbage collector takes its
// reference off each dependent, and the finalizer goes. Owner and dependent come through separate
// watches, so the hub may see them in any order.
package orphan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/runtime/changes"
)

// Requested reports whether the owner's dependents are to outlive it, and the garbage collector has
// yet to take their owner references off.
func Requested(owner metav1.Object) bool {
	return slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// CheckAdoption is called before dependent is given owner as its controller. An existing resource without that
// reference may just have been orphaned. So for such a one it reads the owner from the API server, and
// returns a conflict if the owner is gone or being deleted.
func CheckAdoption(ctx context.Context, live client.Reader, kind schema.GroupVersionKind, owner, dependent metav1.Object) error {
	if dependent.GetUID() == "" || metav1.IsControlledBy(dependent, owner) {
		return nil
	}
	now := changes.Metadata(kind)
	err := live.Get(ctx, client.ObjectKey{Namespace: owner.GetNamespace(), Name: owner.GetName()}, now)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read %s %s: %w", kind.Kind, owner.GetName(), err)
	}
	if now.UID != owner.GetUID() || now.DeletionTimestamp != nil {
		return apierrors.NewConflict(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, owner.GetName(), errors.New("it has been deleted"))
	}
	return nil
}
