// Package usage serves Crossplane's Usage. A Guard holds back what the hub itself would delete, and an
// admission policy what anyone else would.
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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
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

const reasonNotEnforced = "NoAdmissionPolicy"

// Setup adds the Usage controller to the hub.
func Setup(h *host.Host, policies *admission.Keeper) error {
	if err := v1beta1.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	return h.Manager.Add(manager.RunnableFunc((&reconciler{h: h, policies: policies}).run))
}

type reconciler struct {
	h         *host.Host
	policies  *admission.Keeper
	resources *watched.Set
	fence     *fence.Fence
	waiting   waiters.Set[string, lineage.ID]
}

func (r *reconciler) run(ctx context.Context) error {
	q := queue.New(queue.Options[string]{Kind: "Usage", Workers: 2, Reconcile: r.reconcile})
	r.resources = watched.New(ctx, r.h.Store, func(e watched.Event) {
		r.waiting.Wake(e.ID, q.Add)
		r.waiting.Wake(lineage.ID{GroupKind: e.ID.GroupKind}, q.Add)
	})
	resync := func() error {
		var all v1beta1.UsageList
		err := r.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
		for i := range all.Items {
			q.Resync(all.Items[i].Name)
		}
		return err
	}
	var fenceErr error
	r.fence, fenceErr = fence.New(ctx, r.h, func(id lineage.ID) { q.Add(id.Name) })
	r.policies.Follow(func() { _ = resync() }) // A cache that has been listed once fails no list.
	err := errors.Join(fenceErr,
		changes.Follow(ctx, r.h.Manager.GetCache(), &v1beta1.Usage{}, func(before, after *v1beta1.Usage) { q.Add(cmp.Or(after, before).Name) }),
		resync())
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch Usages: %w", err)
	}
	q.Run(ctx)
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, name string) (time.Duration, error) {
	stored := &v1beta1.Usage{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, stored); apierrors.IsNotFound(err) {
		r.waiting.Forget(name)
		r.fence.Forget(lineage.ID{GroupKind: fence.UsageKind.GroupKind(), Name: name})
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	u := stored.DeepCopy()
	used, usedErr := r.resolve(ctx, u, &u.Spec.Of)
	user, userErr := r.resolve(ctx, u, u.Spec.By)
	if userErr != nil {
		return 0, userErr
	}
	if u.DeletionTimestamp != nil {
		return 0, r.release(ctx, u, used, user)
	}
	if usedErr != nil {
		return 0, usedErr
	}
	// A Usage ends with its user. An owner reference would do that too, but also after a restore;
	// Ready, which a restore loses, is the proof that the user was there and has gone.
	if u.Spec.By != nil && user == nil && wasReady(u) {
		return 0, client.IgnoreNotFound(r.h.Client.Delete(ctx, u, client.Preconditions{UID: &u.UID, ResourceVersion: &u.ResourceVersion}))
	}
	controllerutil.AddFinalizer(u, finalizer)
	u.OwnerReferences = slices.DeleteFunc(u.OwnerReferences, func(o metav1.OwnerReference) bool {
		return (o.Controller == nil || !*o.Controller) && u.Spec.By != nil && o.Kind == u.Spec.By.Kind && o.Name == inuse.NameOf(u.Spec.By)
	})
	if text := inuse.Details(u); text != "" {
		metav1.SetMetaDataAnnotation(&u.ObjectMeta, annotationDetails, text)
	}
	if !equality.Semantic.DeepEqual(stored, u) {
		if err := r.h.Client.Update(ctx, u); err != nil {
			return 0, client.IgnoreNotFound(err)
		}
	}
	if !status.Set(&u.Status.Conditions, readiness(u, used, user, r.policies.Obstacle(ctx))) {
		return 0, nil
	}
	return 0, client.IgnoreNotFound(r.h.Client.Status().Update(ctx, u))
}

func wasReady(u *v1beta1.Usage) bool {
	ready := meta.FindStatusCondition(u.Status.Conditions, keys.Ready)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == u.Generation
}

// readiness takes why the admission policies are not in force, if that is so.
func readiness(u *v1beta1.Usage, used, user *store.Item, unenforced string) metav1.Condition {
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

// resolve returns the resource on one side of a Usage, or nil. It turns a selector into a reference.
func (r *reconciler) resolve(ctx context.Context, u *v1beta1.Usage, side *v1beta1.UsageResource) (*store.Item, error) {
	if side == nil {
		return nil, nil
	}
	kind := inuse.KindOf(*side)
	ref := lineage.Ref{GroupVersionKind: kind, Name: inuse.NameOf(side)}
	if ref.Name != "" {
		return r.get(ctx, u, ref)
	}
	r.waiting.Add(u.Name, ref.ID())
	candidates, err := r.resources.List(ctx, kind)
	if err != nil && !errors.Is(err, watched.ErrNotServed) {
		return nil, err
	}
	candidates = slices.DeleteFunc(candidates, func(item *store.Item) bool { return !inuse.Selects(u, *side, kind.GroupKind(), item) })
	slices.SortFunc(candidates, func(a, b *store.Item) int { return cmp.Compare(a.Name, b.Name) })
	for _, candidate := range candidates {
		if err := r.maySelect(ctx, u, side, lineage.To(kind, candidate)); err == nil {
			side.ResourceRef = &v1beta1.UsageReference{Name: candidate.Name}
			return candidate, nil
		} else if blocked.As(err) == nil {
			return nil, err
		}
	}
	return nil, nil
}

// maySelect asks the fence about what a selector has found. The fence has judged a Usage's references
// when it was composed, and lets a selector find only what they could name.
func (r *reconciler) maySelect(ctx context.Context, u *v1beta1.Usage, side *v1beta1.UsageResource, found lineage.Ref) error {
	pass, err := r.fence.Pass(ctx, lineage.To(fence.UsageKind, u), u)
	switch {
	case err != nil:
		return err
	case side == u.Spec.By:
		return pass.Read(ctx, found)
	}
	return pass.Protect(ctx, found)
}

func (r *reconciler) get(ctx context.Context, u *v1beta1.Usage, ref lineage.Ref) (*store.Item, error) {
	r.waiting.Add(u.Name, ref.ID())
	item, err := r.resources.Get(ctx, ref)
	if errors.Is(err, watched.ErrNotServed) {
		return nil, nil
	}
	return item, err
}

// release lets a deleted Usage go. One that goes with its composite, or with its user, first waits
// for that user: this is what orders the deletion of a Composition's resources.
func (r *reconciler) release(ctx context.Context, u *v1beta1.Usage, used, user *store.Item) error {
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
	return r.replay(ctx, u, used)
}
