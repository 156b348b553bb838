// Package claim reconciles the claims of one XRD. A claim has a set of copies: one composite, or one
// for each spoke that placement chooses. The controller makes, changes and removes them, in waves
// where the Environment has a rollout policy, and sums up their state on the claim.
//
// Start reading at Reconcile, below. It has four stages:
//
//	observe  observe.go and pins.go read the hub into values.
//	decide   plan.go puts the decisions in order. Those in bind.go, target.go, placement.go,
//	         history.go, rollout.go and writes.go use no client and no clock.
//	act      apply.go, secret.go and delete.go write.
//	report   status.go writes the status, with the parts that conditions.go and details.go work out.
package claim

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const workers = 16

var (
	errPaused = &blocked.Error{
		Reason: keys.ReasonReconcilePaused,
		Err:    errors.New("the annotation " + keys.AnnotationPaused + " stops all changes, and deletion too"),
	}
	// errStale asks for another reconcile, because the cache changed during this one.
	errStale = apierrors.NewConflict(schema.GroupResource{Resource: "composites"}, "", errors.New("the cache has moved on"))
)

// lostRace reports whether the error only means that another write came first.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// Run reconciles the XRD's claims until ctx ends or a watch cannot be started. It returns once every
// worker has stopped. The caller must not change the XRD afterwards.
func Run(ctx context.Context, h *host.Host, xrd *apiextensionsv1.CompositeResourceDefinition) error {
	kind, err := xr.KindOf(xrd)
	if err != nil {
		return err
	}
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()

	w := &watcher{kind: kind, store: h.Store, informers: h.Manager.GetCache(), index: newIndex(), fleet: &fleet{cache: h.Client}}
	usages, err := inuse.NewGuard(ctx, h, func(id lineage.ID) { w.queue.Add(types.NamespacedName{Namespace: id.Namespace, Name: id.Name}) })
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	secrets := &secretCopier{kind: kind, cache: h.Client, publisher: connection.Publisher{Store: h.Store, Live: h.Reader, FieldManager: secretFieldManager}}
	remover := &deleter{store: h.Store, causes: h.Causes, usages: usages, secrets: secrets, defaultPolicy: xrd.Spec.DefaultCompositeDeletePolicy}
	w.queue = fair.NewController(fair.Options[types.NamespacedName]{
		Kind: kind.Claim.GroupKind().String(), Workers: workers, Lane: w.fleet.lane, Watch: w.start,
		Reconciler: &reconciler{
			kind: kind, store: h.Store, index: w.index,
			observer: &observer{xrd: xrd, cache: h.Client, store: h.Store, configs: watched.New(ctx, h.Store, w.configChanged), fleet: w.fleet, index: w.index},
			applier:  &applier{store: h.Store, events: h.Events, index: w.index, deleter: remover, secrets: secrets},
			deleter:  remover,
			reporter: &reporter{store: h.Store, retained: h.Retained, index: w.index, load: w.load},
		},
	})
	return w.queue.Start(ctx)
}

// A reconciler serves one claim kind, so a namespace and a name identify a claim.
type reconciler struct {
	kind  xr.Kind
	store *store.Store
	index *index

	observer *observer
	applier  *applier
	deleter  *deleter
	reporter *reporter
}

// Reconcile brings one claim's composites, connection secret and status up to date.
func (r *reconciler) Reconcile(ctx context.Context, key types.NamespacedName) (reconcile.Result, error) {
	item, err := getItem(ctx, r.store, r.kind.Claim, key)
	if err != nil {
		return reconcile.Result{}, err
	} else if item == nil {
		return reconcile.Result{}, r.forgetDeletedClaim(ctx, key)
	}
	mem := r.index.memory(key, item.UID)
	s, err := r.observer.snapshot(ctx, r.kind, item, mem)
	if err != nil {
		return reconcile.Result{}, err
	}

	var p plan
	var recheck time.Duration
	switch {
	case item.Annotations[keys.AnnotationPaused] == "true":
		err = errPaused
	case item.DeletionTimestamp != nil:
		var released bool
		if released, recheck, err = r.deleter.finalize(ctx, s, mem); released {
			return reconcile.Result{}, nil
		}
	default:
		if p, err = makePlan(ctx, r.observer, s); err == nil {
			recheck, err = r.applier.apply(ctx, s, &p, mem)
		}
	}
	if lostRace(err) {
		return reconcile.Result{}, err
	}
	wait, werr := r.reporter.report(ctx, s, &p, mem, err)
	if werr != nil {
		return reconcile.Result{}, werr
	}
	if b := blocked.As(err); b != nil {
		recheck, err = pace.Sooner(recheck, b.RecheckAfter), nil
	}
	return reconcile.Result{RequeueAfter: pace.Sooner(pace.Sooner(recheck, p.recheck()), wait)}, err
}

// forgetDeletedClaim drops what the controller remembers of a claim that is gone. If the claim was
// deleted before its finalizer could take effect, its composites are deleted first.
func (r *reconciler) forgetDeletedClaim(ctx context.Context, key types.NamespacedName) error {
	if last := r.index.unfinalized(key); last != nil {
		mem := r.index.memory(key, last.UID)
		s, err := r.observer.snapshot(ctx, r.kind, last, mem)
		if err != nil {
			return err
		}
		if done, err := r.deleter.deleteAll(ctx, s, mem); err != nil {
			return err
		} else if !done {
			return errStale
		}
	}
	r.index.forget(key)
	r.deleter.usages.Forget(lineage.ID{GroupKind: r.kind.Claim.GroupKind(), Namespace: key.Namespace, Name: key.Name})
	return nil
}
