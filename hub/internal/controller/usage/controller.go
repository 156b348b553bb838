// Package usage reconciles Crossplane's Usage, which protects a resource from deletion. It resolves
// selectors, reports readiness, and orders a Usage's own deletion. The protection itself is elsewhere:
// package inuse holds back what the hub would delete, and an admission policy what anyone else would.
//
// Start at Reconcile. In a Usage, spec.of is the used resource and spec.by its user.
package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// These carry Crossplane's names.
const (
	finalizer         = "usage.apiextensions.crossplane.io"
	annotationDetails = "crossplane.io/usage-details"
)

type reconciler struct {
	h         *host.Host
	policies  *admission.Controller
	queue     *fair.Controller[lineage.ID]
	resources *watched.Set
	fence     *fence.Fence
	// dependencies links Usages to the resources that they read. An ID without a name stands for a whole kind.
	dependencies waiters.Set[lineage.ID, lineage.ID]
}

// Setup adds the Usage controller to the hub.
func Setup(h *host.Host, policies *admission.Controller) error {
	if err := v1beta1.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	r := &reconciler{h: h, policies: policies}
	r.queue = fair.NewController(fair.Options[lineage.ID]{Kind: "Usage", Workers: 2, Watch: r.watch, Reconciler: r})
	return h.Manager.Add(r.queue)
}

func refTo(u *v1beta1.Usage) lineage.Ref { return lineage.To(fence.UsageKind, u) }

func (r *reconciler) watch(ctx context.Context) (err error) {
	r.resources = watched.New(ctx, r.h.Store, func(e watched.Event) {
		r.dependencies.Wake(e.ID, r.queue.Add)
		r.dependencies.Wake(lineage.ID{GroupKind: e.ID.GroupKind}, r.queue.Add)
	})
	resync := func() error {
		var all v1beta1.UsageList
		err := r.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
		for i := range all.Items {
			r.queue.Resync(refTo(&all.Items[i]).ID())
		}
		return err
	}
	r.fence, err = fence.New(ctx, r.h, r.queue.Add)
	r.policies.OnChange(func() { _ = resync() }) // A cache that has been listed once fails no list.
	return errors.Join(err, changes.Follow(ctx, r.h.Manager.GetCache(), &v1beta1.Usage{}, func(before, after *v1beta1.Usage) {
		r.queue.Add(refTo(cmp.Or(after, before)).ID())
	}), resync())
}

// Reconcile implements reconcile.TypedReconciler.
func (r *reconciler) Reconcile(ctx context.Context, id lineage.ID) (none reconcile.Result, _ error) {
	stored := &v1beta1.Usage{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, stored); apierrors.IsNotFound(err) {
		r.dependencies.Forget(id)
		r.fence.Forget(id)
		return none, nil
	} else if err != nil {
		return none, err
	}
	u := stored.DeepCopy()
	used, usedErr := r.resolve(ctx, u, &u.Spec.Of)
	user, userErr := r.resolve(ctx, u, u.Spec.By)
	switch {
	case userErr != nil:
		return none, userErr
	case u.DeletionTimestamp != nil: // It may go even if the used resource cannot be read.
		return none, r.reconcileDelete(ctx, u, used, user)
	case usedErr != nil:
		return none, usedErr
	case userIsGone(u, user):
		return none, client.IgnoreNotFound(r.h.Client.Delete(ctx, u, client.Preconditions{UID: &u.UID, ResourceVersion: &u.ResourceVersion}))
	}
	if setMetadata(u); !equality.Semantic.DeepEqual(stored, u) {
		if err := r.h.Client.Update(ctx, u); err != nil {
			return none, client.IgnoreNotFound(err)
		}
	}
	if !status.Set(&u.Status.Conditions, readyCondition(u, used, user, r.policies.UnavailableReason(ctx))) {
		return none, nil
	}
	return none, client.IgnoreNotFound(r.h.Client.Status().Update(ctx, u))
}

// resolve returns the resource on one side of a Usage, or nil. It turns a selector into a reference.
func (r *reconciler) resolve(ctx context.Context, u *v1beta1.Usage, side *v1beta1.UsageResource) (*store.Item, error) {
	if side == nil {
		return nil, nil
	}
	kind := inuse.KindOf(*side)
	if name := inuse.NameOf(side); name != "" {
		return r.get(ctx, u, lineage.Ref{GroupVersionKind: kind, Name: name})
	}
	r.dependencies.Add(refTo(u).ID(), lineage.ID{GroupKind: kind.GroupKind()})
	all, err := r.resources.List(ctx, kind)
	if err != nil && !errors.Is(err, watched.ErrNotServed) {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(item *store.Item) bool { return !inuse.Selects(u, *side, kind.GroupKind(), item) })
	slices.SortFunc(all, func(a, b *store.Item) int { return cmp.Compare(a.Name, b.Name) })
	for _, candidate := range all {
		if err := r.checkFence(ctx, u, side, lineage.To(kind, candidate)); err == nil {
			side.ResourceRef = &v1beta1.UsageReference{Name: candidate.Name}
			return candidate, nil
		} else if blocked.As(err) == nil {
			return nil, err
		}
	}
	return nil, nil
}

// checkFence asks the fence about what a selector has found. The fence has judged a Usage's references
// when it was composed, and lets a selector find only what they could name.
func (r *reconciler) checkFence(ctx context.Context, u *v1beta1.Usage, side *v1beta1.UsageResource, found lineage.Ref) error {
	pass, err := r.fence.CheckerFor(ctx, refTo(u), u)
	switch {
	case err != nil:
		return err
	case side == u.Spec.By:
		return pass.CheckRead(ctx, found)
	}
	return pass.CheckProtect(ctx, found)
}

// get returns a resource or nil, and has the Usage woken when that changes.
func (r *reconciler) get(ctx context.Context, u *v1beta1.Usage, ref lineage.Ref) (*store.Item, error) {
	r.dependencies.Add(refTo(u).ID(), ref.ID())
	item, err := r.resources.Get(ctx, ref)
	if errors.Is(err, watched.ErrNotServed) {
		return nil, nil
	}
	return item, err
}

const reasonNotEnforced = "NoAdmissionPolicy"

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
