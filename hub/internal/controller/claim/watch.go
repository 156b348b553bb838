package claim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const (
	// A reconcile takes time in proportion to the claim's copies. From batchFrom copies on, their events
	// are batched for batchPerCopy each, so one event costs as much with a thousand copies as with ten.
	batchPerCopy = 200 * time.Microsecond
	batchFrom    = 8
	// batchSpokes is how long changes of spokes are batched, since each concerns every placed claim.
	batchSpokes = 100 * time.Millisecond
)

// A watcher turns events into queued claims, and keeps the index and the fleet up to date.
type watcher struct {
	kind      xr.Kind
	store     *store.Store
	informers cache.Informers
	queue     *fair.Controller[types.NamespacedName]
	index     *index
	fleet     *fleet
	// lastChange is when a composite of this kind last changed, in Unix nanoseconds.
	lastChange atomic.Int64
}

// start starts the watches, and returns once the index holds every composite. A claim that was
// reconciled before all its copies were known would be placed anew.
func (w *watcher) start(ctx context.Context) error {
	compositesListed, secretsListed := w.watchComposites(ctx), w.watchSecrets(ctx)
	if err := errors.Join(
		changes.Follow(ctx, w.informers, &fleetv1alpha1.Environment{}, w.environmentChanged),
		changes.Follow(ctx, w.informers, &fleetv1alpha1.RetainedResource{}, bothStates(w.retainedChanged)),
		changes.Follow(ctx, w.informers, &kubernetesv1alpha1.ProviderConfig{}, w.spokeHandler()),
		changes.Follow(ctx, w.informers, &apiextensionsv1.CompositionRevision{}, w.revisionChanged),
	); err != nil {
		return err
	}
	w.store.Watch(ctx, objectv1.ObjectKind, w.objectChanged)
	w.store.Subscribe(ctx, w.kind.Claim, store.Watcher{Changed: w.claimChanged, Deleting: w.claimDeleted})
	for _, listed := range []<-chan struct{}{compositesListed, secretsListed} {
		select {
		case <-listed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// bothStates returns a handler that calls changed with the old and the new state, where they exist.
func bothStates[T any](changed func(*T)) func(before, after *T) {
	return func(before, after *T) {
		for _, state := range []*T{before, after} {
			if state != nil {
				changed(state)
			}
		}
	}
}

func (w *watcher) load(now time.Time) load {
	return load{queued: w.queue.Busy(), compositesChanging: now.Sub(time.Unix(0, w.lastChange.Load())) < shortHold}
}

// claimChanged queues a claim. One that is first seen with a current status, as after a restart, can wait.
func (w *watcher) claimChanged(before, after *store.Item) {
	var seen struct {
		Status struct {
			ObservedGeneration int64 `json:"observedGeneration"`
		} `json:"status"`
	}
	if before == nil && after.Decode(&seen) == nil && seen.Status.ObservedGeneration == after.Generation {
		w.queue.Resync(after.Key())
	} else {
		w.queue.Add(cmp.Or(after, before).Key())
	}
}

// claimDeleted remembers a claim that the API server deleted while the finalizer was being added.
func (w *watcher) claimDeleted(last *store.Item) {
	if removal.DeletedDespiteFinalizer(last, keys.FinalizerClaim) {
		w.index.with(last.Key(), func(e *entry) { e.unfinalized = last })
	}
}

// watchComposites fills the index, and closes the channel once that holds every composite.
func (w *watcher) watchComposites(ctx context.Context) <-chan struct{} {
	listed := make(chan struct{})
	var running atomic.Bool
	w.store.Subscribe(ctx, w.kind.Composite, store.Watcher{
		Listed: sync.OnceFunc(func() {
			running.Store(true)
			close(listed)
		}),
		Changed: func(before, after *store.Item) {
			was, is := labelledClaim(before), labelledClaim(after)
			if was.Name != "" && was != is {
				w.index.with(was, func(e *entry) { e.composites.Delete(before.Key()) })
				w.copyChanged(was)
			}
			if is.Name == "" {
				return
			}
			if w.index.addComposite(is, after.Key()); running.Load() {
				w.lastChange.Store(time.Now().UnixNano())
				w.copyChanged(is)
			}
		},
	})
	return listed
}

// labelledClaim returns the claim that a top composite's labels name, or the zero key.
func labelledClaim(composite *store.Item) types.NamespacedName {
	if composite == nil || xr.Nested(composite) {
		return types.NamespacedName{}
	}
	return claimInLabels(composite.Labels)
}

func claimInLabels(labels map[string]string) types.NamespacedName {
	return types.NamespacedName{Namespace: labels[keys.LabelClaimNamespace], Name: labels[keys.LabelClaimName]}
}

// copyChanged queues a claim, after a delay if it has many copies.
func (w *watcher) copyChanged(claim types.NamespacedName) {
	var copies int
	var scheduled bool
	w.index.with(claim, func(e *entry) {
		copies, scheduled = len(e.composites), e.scheduled
		e.scheduled = scheduled || copies >= batchFrom
	})
	switch {
	case scheduled:
	case copies < batchFrom:
		w.queue.Add(claim)
	default:
		time.AfterFunc(time.Duration(copies)*batchPerCopy, func() {
			w.index.with(claim, func(e *entry) { e.scheduled = false })
			w.queue.Add(claim)
		})
	}
}

// objectChanged catches what changes a claim's details and not its composites, such as a repaired drift.
// It waits a moment, since a composite usually does change, and that reconcile then serves for both.
func (w *watcher) objectChanged(before, after *store.Item) {
	labels := cmp.Or(after, before).Labels
	if claim := claimInLabels(labels); w.index.markOutlineStale(claim, compositeKey(labels[keys.LabelComposite])) {
		time.AfterFunc(shortHold, func() {
			if w.index.hasStaleOutlines(claim) {
				w.queue.Resync(claim)
			}
		})
	}
}

// spokeHandler returns the handler for ProviderConfigs. Free capacity changes all the time, so it
// reaches only the claims that ask for some.
func (w *watcher) spokeHandler() func(before, after *kubernetesv1alpha1.ProviderConfig) {
	resync := func(changed spokeDependency) func() {
		return fair.Coalesce(batchSpokes, func() {
			w.enqueue(w.queue.Resync, func(_ types.NamespacedName, e *entry) bool { return e.spokes >= changed })
		})
	}
	stateChanged, capacityChanged := resync(spokeStates), resync(spokeCapacity)
	return func(before, after *kubernetesv1alpha1.ProviderConfig) {
		w.fleet.spokesChanged()
		if before == nil || after == nil {
			stateChanged()
			return
		}
		was, is := placement.SpokeOf(before), placement.SpokeOf(after)
		if !reflect.DeepEqual(was.Free, is.Free) {
			capacityChanged()
		}
		if was.Free, is.Free = nil, nil; !reflect.DeepEqual(was, is) {
			stateChanged()
		}
	}
}

func (w *watcher) environmentChanged(before, after *fleetv1alpha1.Environment) {
	inEnvironment := func(claim types.NamespacedName, _ *entry) bool { return after.HasNamespace(claim.Namespace) }
	switch {
	case before == nil || after == nil || before.Generation != after.Generation:
		// The spokes and namespaces of one Environment limit the claims of the others too.
		w.fleet.environmentsChanged()
		w.enqueue(w.queue.Resync, everyClaim)
	case !maps.Equal(before.Annotations, after.Annotations):
		w.enqueue(w.queue.Add, inEnvironment)
	case !maps.Equal(gatesOf(before), gatesOf(after)):
		w.enqueue(w.queue.Resync, inEnvironment)
	}
}

// revisionChanged also covers a Composition that appears or changes its labels, as either makes a revision.
func (w *watcher) revisionChanged(_, after *apiextensionsv1.CompositionRevision) {
	if after != nil && after.Spec.CompositeTypeRef.GroupVersionKind().GroupKind() == w.kind.Composite.GroupKind() {
		w.enqueue(w.queue.Resync, everyClaim)
	}
}

func (w *watcher) configChanged(event watched.Event) {
	if event.Kind == revisions.ConfigKind && (!event.Initial || event.ID.Name == "") {
		w.enqueue(w.queue.Resync, func(_ types.NamespacedName, e *entry) bool { return e.readsConfigs })
	}
}

func (w *watcher) retainedChanged(record *fleetv1alpha1.RetainedResource) {
	if claim := record.Spec.Claim; claim != nil && lineage.Reference(*claim).Ref().GroupKind() == w.kind.Claim.GroupKind() {
		w.queue.Add(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
	}
}

// watchSecrets watches the store, from which the connection secret is read for publishing. The manager's
// cache could report a change before the store has it. Secrets are ignored until the channel is closed,
// since every claim is reconciled after that.
func (w *watcher) watchSecrets(ctx context.Context) <-chan struct{} {
	changed := bothStates(w.secretChanged)
	return watched.New(ctx, w.store, func(e watched.Event) {
		if !e.Initial {
			changed(e.Before, e.After)
		}
	}).Watch(connection.SecretKind)
}

func (w *watcher) secretChanged(secret *store.Item) {
	switch owner, _ := lineage.Controller(secret); owner.GroupKind() {
	case w.kind.Claim.GroupKind():
		w.queue.Add(types.NamespacedName{Namespace: secret.Namespace, Name: owner.Name})
	case w.kind.Composite.GroupKind():
		// If the composite cannot be read now, its own event is still to come.
		if item, _ := w.store.Peek(w.kind.Composite, compositeKey(owner.Name)); labelledClaim(item).Name != "" {
			w.copyChanged(labelledClaim(item))
		}
	}
}

func (w *watcher) enqueue(add func(types.NamespacedName), match func(types.NamespacedName, *entry) bool) {
	for _, claim := range w.index.claims(match) {
		add(claim)
	}
}

func everyClaim(types.NamespacedName, *entry) bool { return true }
