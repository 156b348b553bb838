package usage

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

const reasonNotEnforced = "NoAdmissionPolicy"

// candidates returns the resources that one side of a Usage selects, sorted by name. It reuses all.
func candidates(u *v1beta1.Usage, side v1beta1.UsageResource, all []*store.Item) []*store.Item {
	all = slices.DeleteFunc(all, func(item *store.Item) bool { return !inuse.Selects(u, side, inuse.KindOf(side).GroupKind(), item) })
	slices.SortFunc(all, func(a, b *store.Item) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// userIsGone reports whether a Usage has outlived its user, and so must end. An owner reference would
// end it too, but also after a restore. Ready, which a restore loses, proves that the user was there.
func userIsGone(u *v1beta1.Usage, user *store.Item) bool {
	ready := meta.FindStatusCondition(u.Status.Conditions, keys.Ready)
	return u.Spec.By != nil && user == nil && ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == u.Generation
}

// setMetadata adds the finalizer and the details, and removes Crossplane's owner reference to the user.
func setMetadata(u *v1beta1.Usage) {
	controllerutil.AddFinalizer(u, finalizer)
	u.OwnerReferences = slices.DeleteFunc(u.OwnerReferences, func(o metav1.OwnerReference) bool {
		return !ptr.Deref(o.Controller, false) && u.Spec.By != nil && o.Kind == u.Spec.By.Kind && o.Name == inuse.NameOf(u.Spec.By)
	})
	if details := inuse.Details(u); details != "" {
		metav1.SetMetaDataAnnotation(&u.ObjectMeta, annotationDetails, details)
	}
}

// readyCondition returns Ready. unenforced says why the admission policies are not in force, or is empty.
func readyCondition(u *v1beta1.Usage, used, user *store.Item, unenforced string) metav1.Condition {
	c := metav1.Condition{Type: keys.Ready, Status: metav1.ConditionFalse, Reason: keys.ReasonWaiting, ObservedGeneration: u.Generation}
	switch {
	case used == nil:
		c.Message = fmt.Sprintf("waiting for the %s that spec.of names", u.Spec.Of.Kind)
	case u.Spec.By != nil && user == nil:
		c.Message = fmt.Sprintf("waiting for the %s that spec.by names", u.Spec.By.Kind)
	case unenforced != "":
		c.Status, c.Reason = metav1.ConditionTrue, reasonNotEnforced
		c.Message = "only what composites and Objects delete is held back: " + unenforced
	default:
		c.Status, c.Reason = metav1.ConditionTrue, keys.ReasonAvailable
	}
	return c
}
