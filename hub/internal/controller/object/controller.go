// Package object reconciles Objects. It turns each Object into a request for its spoke's engine (a
// converge.Desired), and the engine's reports into the Object's status. It never talks to a spoke itself.
//
// Start at Reconcile. apply.go delivers a manifest, delete.go handles a deleted Object, and status.go
// reports on both. Their decisions are pure functions, in plan.go, references.go and conditions.go.
package object

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery/mirror"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

const (
	fieldManager = "axle-object"
	workers      = 16
	// finalizerWorkers is small, so that in a large deletion the API server's time goes to clearing the
	// spokes first, and only then to removing the finalizers of Objects that have nothing left.
	finalizerWorkers = 3
)

type reconciler struct {
	queue, finalizerQueue *fair.Controller[lineage.ID]
	memories              *memories
	hub                   *hubReader
	store                 *store.Store
	events                events.EventRecorder

	// These are set by start, since their watches run only while this replica leads.
	fence     *fence.Fence
	pauses    *pause.Finder
	deliverer deliverer
	deleter   deleter
}

// Setup adds the Object controller to the hub.
func Setup(_ context.Context, h *host.Host) error {
	r := &reconciler{hub: &hubReader{cached: h.Client, fleet: h.Fleet}, store: h.Store, events: h.Events}
	r.memories = &memories{fleet: h.Fleet, byID: map[lineage.ID]*memory{}}
	r.queue = fair.NewController(fair.Options[lineage.ID]{
		Kind: "Object", Workers: workers, Lane: r.memories.lane, Reconciler: r,
		Watch: func(ctx context.Context) error { return r.start(ctx, h) },
	})
	r.finalizerQueue = fair.NewController(fair.Options[lineage.ID]{
		Kind: "ObjectFinalizer", Workers: finalizerWorkers, Lane: r.memories.lane,
		Reconciler: reconcile.TypedFunc[lineage.ID](r.removeOwnFinalizer),
	})
	mirror.OnReport(h.Fleet, r.reported)
	return errors.Join(fence.AddToScheme(h), h.Manager.Add(r.queue), h.Manager.Add(r.finalizerQueue))
}

// start builds the parts that need watches, and returns once every existing Object is queued.
func (r *reconciler) start(ctx context.Context, h *host.Host) (err error) {
	wake := r.queue.Add
	if r.fence, err = fence.New(ctx, h, wake); err != nil {
		return err
	}
	if r.pauses, err = pause.NewFinder(ctx, h, wake); err != nil {
		return err
	}
	usages, err := inuse.NewGuard(ctx, h, wake)
	if err != nil {
		return err
	}
	if err := changes.Follow(ctx, h.Manager.GetCache(), &spokev1.ProviderConfig{}, r.providerConfigChanged); err != nil {
		return err
	}
	h.IDs.Follow(func() {
		for _, id := range r.memories.ids() {
			r.queue.Resync(id)
		}
	})
	h.Store.Subscribe(ctx, objectv1.ObjectKind, store.Watcher{Deleting: r.objectDeleted, Changed: func(_, _ *store.Item) {}})
	r.hub.resources = watched.New(ctx, h.Store, r.resourceChanged)

	finalizers := referenceFinalizers{store: h.Store, resources: r.hub.resources}
	secrets := connection.Publisher{Store: h.Store, Live: h.Reader, FieldManager: fieldManager}
	retirer := retirer{hub: r.hub, ids: h.IDs, targets: h.Targets, causes: h.Causes, retained: h.Retained, gates: h.Gates, events: h.Events, wake: wake}
	r.deleter = deleter{causes: h.Causes, usages: usages, retirer: retirer, finalizers: finalizers, secrets: secrets}
	r.deliverer = deliverer{
		hub: r.hub, fence: r.fence, ids: h.IDs, causes: h.Causes, events: h.Events, finalizers: finalizers, secrets: secrets,
		conflicts: conflictResolver{hub: r.hub, gates: h.Gates, wake: wake}, retirer: retirer,
	}
	select {
	case <-r.hub.resources.Watch(objectv1.ObjectKind):
	case <-ctx.Done():
	}
	return nil
}

// Reconcile delivers or deletes one Object, and writes its status.
func (r *reconciler) Reconcile(ctx context.Context, id lineage.ID) (reconcile.Result, error) {
	item, err := r.hub.resources.Get(ctx, objectRef(id.Name))
	if err != nil {
		return reconcile.Result{}, err
	}
	m, gone := r.memories.recall(id, item)
	if item == nil {
		return reconcile.Result{}, r.reconcileGone(ctx, id, m, gone)
	}
	s, err := newSnapshot(item)
	if err != nil {
		return reconcile.Result{}, err
	}

	var o outcome
	switch paused, err := r.checkPause(ctx, s); {
	case err != nil:
		o.err = err
	case paused != nil:
		m.pause(s.object)
		o.err = paused
	case item.DeletionTimestamp == nil:
		o = r.deliverer.deliver(ctx, s, m)
	default:
		if o.err = r.reconcileDelete(ctx, s, m); o.err == nil {
			return reconcile.Result{}, nil
		}
	}
	if apierrors.IsConflict(o.err) || apierrors.IsAlreadyExists(o.err) || ctx.Err() != nil {
		return reconcile.Result{}, o.err // The retry comes at once, so there is nothing to report yet.
	}
	writeAfter, err := r.writeStatus(ctx, s, &m.status, o)
	if !isBlocked(o.err) {
		err = errors.Join(o.err, err)
	}
	return reconcile.Result{RequeueAfter: pace.Sooner(o.recheckAfter, writeAfter)}, err
}

// checkPause returns why the Object may write nothing, or nil if it is not paused.
func (r *reconciler) checkPause(ctx context.Context, s *snapshot) (paused, err error) {
	if s.policy.Paused {
		return blocked.Stalledf(keys.ReasonReconcilePaused, "the Object is paused"), nil
	}
	above, err := r.pauses.Above(ctx, s.id, s.item)
	if above == nil {
		return nil, err
	}
	// A paused composite does not undo edits of its Objects, so an Object that was edited to cross the
	// fence has to report that itself.
	if _, err := admit(ctx, r.fence, s); fence.IsRefused(err) {
		return err, nil
	}
	return blocked.Stalledf(keys.ReasonReconcilePaused, "the Object is paused with %s", above), nil
}

func (r *reconciler) resourceChanged(e watched.Event) {
	r.hub.waiting.Wake(e.ID, r.queue.Add)
	if e.Kind != objectv1.ObjectKind || e.ID.Name == "" {
		return
	}
	r.memories.update(e.ID, func(m *memory) {
		if e.After == nil {
			m.gone.last = e.Before
		} else {
			m.lane = e.After.Labels[keys.LabelClaimNamespace]
		}
	})
	switch {
	case e.Initial:
		r.queue.Resync(e.ID)
	case e.Before == nil || e.After == nil || !sameButForStatus(e.Before, e.After):
		r.queue.Add(e.ID)
	}
}

func sameButForStatus(a, b *store.Item) bool {
	return a.UID == b.UID && a.Generation == b.Generation && equality.Semantic.DeepEqual(
		[]any{a.Annotations, a.Finalizers, a.OwnerReferences, a.DeletionTimestamp},
		[]any{b.Annotations, b.Finalizers, b.OwnerReferences, b.DeletionTimestamp})
}

func (r *reconciler) objectDeleted(last *store.Item) {
	if removal.DeletedDespiteFinalizer(last, keys.FinalizerObject) {
		r.memories.update(objectRef(last.Name).ID(), func(m *memory) { m.gone.unfinalized = last })
	}
}

func (r *reconciler) providerConfigChanged(before, after *spokev1.ProviderConfig) {
	if before != nil && after != nil && before.Annotations[keys.AnnotationReclaimUntil] != after.Annotations[keys.AnnotationReclaimUntil] {
		r.hub.waiting.Wake(providerConfigID(after.Name), r.queue.Add)
	}
}

// reported queues an Object that has a new report. It also queues the Objects that copy values from that
// report, because a change of a secret value changes no status that they could watch.
func (r *reconciler) reported(name string) {
	r.queue.Add(objectRef(name).ID())
	r.hub.waiting.Wake(reportID(name), r.queue.Add)
}
