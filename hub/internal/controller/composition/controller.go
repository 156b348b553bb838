// Package composition keeps a CompositionRevision for each state of a Composition, and says on the
// Composition whether it is valid.
package composition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/internal/composition/render"
)

const reasonInvalid = "InvalidComposition"

// Setup adds the Composition controller to the hub.
func Setup(h *host.Host) error {
	if err := v1.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	return h.Manager.Add(manager.RunnableFunc((&reconciler{h: h}).run))
}

type reconciler struct {
	h *host.Host
	// waiting links Compositions to the label that their revisions carry.
	waiting waiters.Set[string, string]
	// deleted holds the Compositions whose deletion was seen. Mere absence removes no revision.
	deleted sync.Map
	// replaced holds the resourceVersion that each Composition had before its status was last written.
	replaced sync.Map
}

func (r *reconciler) run(ctx context.Context) error {
	q := queue.New(queue.Options[string]{Kind: v1.CompositionKind, Workers: 2, Reconcile: r.reconcile})
	cache := r.h.Manager.GetCache()
	var all v1.CompositionList
	err := errors.Join(
		changes.Follow(ctx, cache, &v1.Composition{}, func(before, after *v1.Composition) {
			if after == nil {
				r.deleted.Store(before.Name, true)
			}
			q.Add(cmp.Or(after, before).Name)
		}),
		changes.Follow(ctx, cache, &v1.CompositionRevision{}, func(before, after *v1.CompositionRevision) {
			r.waiting.Wake(cmp.Or(after, before).Labels[v1.LabelCompositionName], q.Add)
		}),
		r.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy))
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch Compositions: %w", err)
	}
	for i := range all.Items {
		q.Resync(all.Items[i].Name)
	}
	q.Run(ctx)
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, name string) (time.Duration, error) {
	c := &v1.Composition{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, c); apierrors.IsNotFound(err) {
		r.waiting.Forget(name)
		r.replaced.Delete(name)
		return 0, r.discard(ctx, name)
	} else if err != nil || c.DeletionTimestamp != nil {
		return 0, err
	}
	if version, _ := r.replaced.Load(name); version == c.ResourceVersion {
		return 0, nil // The cache has yet to show that write, and wakes the Composition when it does.
	}
	r.deleted.Delete(name)
	r.waiting.Add(name, revisions.NameLabel(name))

	ready := metav1.Condition{Type: keys.Ready, Status: metav1.ConditionTrue, Reason: keys.ReasonAvailable, ObservedGeneration: c.Generation}
	failure := r.record(ctx, c)
	if apierrors.IsConflict(failure) {
		return 0, failure
	}
	if program, err := render.Compile(c.Name, &c.Spec); err != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, reasonInvalid, err.Error()
	} else if err := program.Latent(); err != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, reasonInvalid, err.Error()+"; renders that do not get that far still succeed"
	} else if failure != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, keys.ReasonReconcileError, failure.Error()
	}
	if status.Set(&c.Status.Conditions, ready) {
		read := c.ResourceVersion
		if err := r.h.Client.Status().Update(ctx, c); err != nil {
			return 0, errors.Join(failure, client.IgnoreNotFound(err))
		}
		if c.ResourceVersion != read {
			r.replaced.Store(name, read)
		}
	}
	return 0, failure
}

// record makes the Composition's present state its newest revision. No revision has an owner: after
// a restore, the garbage collector would take those that composites are pinned to.
func (r *reconciler) record(ctx context.Context, c *v1.Composition) error {
	existing, err := revisions.List(ctx, r.h.Client, c.Name, nil)
	if err != nil {
		return err
	}
	if done, err := upToDate(c, existing); done || err != nil {
		return err
	}
	// Numbers must not come from a cache that lacks the revision made a moment ago.
	if existing, err = revisions.List(ctx, r.h.Reader, c.Name, nil); err != nil {
		return err
	}
	want, err := wanted(c, existing)
	if err != nil {
		return err
	}
	for i := range existing {
		old := &existing[i]
		renumber := old.Name == want.Name && old.Spec.Revision != want.Spec.Revision
		if renumber {
			old.Spec.Revision, old.Annotations = want.Spec.Revision, want.Annotations
		}
		if renumber || len(old.OwnerReferences) > 0 {
			old.OwnerReferences = nil
			if err := r.h.Client.Update(ctx, old); err != nil {
				return fmt.Errorf("update CompositionRevision %s: %w", old.Name, err)
			}
		}
	}
	if want.UID != "" {
		return nil
	}
	if err := r.h.Client.Create(ctx, want); err != nil {
		return fmt.Errorf("create CompositionRevision %s: %w", want.Name, err)
	}
	return nil
}

func upToDate(c *v1.Composition, existing []v1.CompositionRevision) (bool, error) {
	want, err := wanted(c, existing)
	if err != nil {
		return false, err
	}
	latest := revisions.Newest(existing)
	owned := slices.ContainsFunc(existing, func(r v1.CompositionRevision) bool { return len(r.OwnerReferences) > 0 })
	return !owned && latest != nil && latest.Name == want.Name && latest.Spec.Revision == want.Spec.Revision, nil
}

// discard removes a deleted Composition's revisions, except those that a composite still refers to.
func (r *reconciler) discard(ctx context.Context, name string) error {
	if _, seen := r.deleted.Load(name); !seen {
		return nil
	}
	existing, err := revisions.List(ctx, r.h.Client, name, nil)
	if err != nil {
		return err
	}
	used, err := r.inUse(ctx, existing)
	if err != nil {
		return err
	}
	for i := range existing {
		if old := &existing[i]; !used[old.Name] {
			if err := r.h.Client.Delete(ctx, old, client.Preconditions{UID: &old.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete CompositionRevision %s: %w", old.Name, err)
			}
		}
	}
	r.deleted.Delete(name)
	return nil
}

func (r *reconciler) inUse(ctx context.Context, existing []v1.CompositionRevision) (map[string]bool, error) {
	if len(existing) == 0 {
		return nil, nil
	}
	kind, err := servedKind(ctx, r.h.Client, revisions.Newest(existing))
	if err != nil {
		return nil, err
	}
	composites, err := r.h.Store.List(ctx, kind)
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	used := map[string]bool{}
	for _, item := range composites {
		name, _, _ := unstructured.NestedString(item.Unstructured().Object, "spec", "compositionRevisionRef", "name")
		used[name] = true
	}
	return used, nil
}
