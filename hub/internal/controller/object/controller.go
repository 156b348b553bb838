// Package object turns each Object into what its spoke's engine is asked for, and the engine's
// reports into the Object's status. It never talks to a spoke itself.
package object

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/controller/retainedresource"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	workers      = 16
	fieldManager = "axle-object"
)

// Setup adds the Object controller to the hub, and that of RetainedResources, which shares the spokes' reports.
func Setup(ctx context.Context, h *host.Host) error {
	c, records := &controller{h: h, memories: map[string]*memory{}}, retainedresource.New(h)
	h.Fleet.ObjectChanged = func(name string) {
		c.reported(name)
		records.Reported(name)
	}
	return errors.Join(fence.AddToScheme(h), removal.IndexRecords(ctx, h.Manager.GetFieldIndexer()), h.Manager.Add(manager.RunnableFunc(c.run)), h.Manager.Add(records))
}

type controller struct {
	h          *host.Host
	queue      atomic.Pointer[queue.Queue[string]] // nil until this hub leads
	departures *queue.Queue[string]
	resources  *watched.Set
	fence      *fence.Fence
	usages     *inuse.Guard
	pauses     *pause.Finder
	waiting    waiters.Set[string, lineage.ID]

	mu       sync.Mutex
	memories map[string]*memory
}

// memory is what is kept of an Object between turns. A restart may lose all of it.
type memory struct {
	// lane, cleared, departed and overtaken are guarded by the controller's lock; the rest belongs to the turn.
	lane string
	// cleared is the state of a deleted Object in which it was found to hold nothing.
	cleared *store.Item
	// departed is the last state of an Object that is gone, until its holds are released.
	departed *store.Item
	// overtaken is the same if its deletion overtook its finalizer, until its resources are removed.
	overtaken *store.Item

	spokes    []string // those that have been asked for something
	announced string   // the revision whose adoption has had its Event
	heard     bool     // whether any report has come
	pace      pace
	pruning   pruning
	rivals    rivals
	// brevity is how much of its status the Object has had to give up in the generation brevityOf.
	brevity   brevity
	brevityOf int64
	// cause is why the Object with the UID causeOf is being deleted.
	cause   deletion.Cause
	causeOf types.UID
	// recorded holds the retained resources that have been given their record.
	recorded sets.Set[target.Key]
}

func idOf(name string) lineage.ID {
	return lineage.ID{GroupKind: objectv1.ObjectKind.GroupKind(), Name: name}
}

func (c *controller) run(ctx context.Context) (err error) {
	q := queue.New(queue.Options[string]{Kind: "Object", Workers: workers, Lane: c.lane, Reconcile: c.reconcile})
	c.departures = queue.New(queue.Options[string]{Kind: "ObjectFinalizer", Workers: departureWorkers, Lane: c.lane, Reconcile: c.depart})
	c.queue.Store(q)
	if c.fence, err = fence.New(ctx, c.h, c.wake); err == nil {
		c.usages, err = inuse.NewGuard(ctx, c.h, c.wake)
	}
	if err == nil {
		c.pauses, err = pause.NewFinder(ctx, c.h, c.wake)
	}
	if err == nil {
		err = changes.Follow(ctx, c.h.Manager.GetCache(), &spokev1.ProviderConfig{}, c.spokeChanged)
	}
	c.h.IDs.Follow(c.resyncAll)
	c.h.Store.Subscribe(ctx, objectv1.ObjectKind, store.Watcher{Deleting: c.noteDeletion, Changed: func(_, _ *store.Item) {}})
	if err != nil && ctx.Err() == nil {
		return err
	}
	c.resources = watched.New(ctx, c.h.Store, c.changed)
	select {
	case <-c.resources.Watch(objectv1.ObjectKind):
	case <-ctx.Done():
	}
	var running sync.WaitGroup
	running.Go(func() { c.departures.Run(ctx) })
	q.Run(ctx)
	running.Wait()
	return nil
}

func (c *controller) changed(e watched.Event) {
	q := c.queue.Load()
	c.waiting.Wake(e.ID, q.Add)
	if e.Kind != objectv1.ObjectKind || e.ID.Name == "" {
		return
	}
	c.remember(e.ID.Name, func(m *memory) {
		if e.After == nil {
			m.departed = e.Before
		} else {
			m.lane = e.After.Labels[keys.LabelClaimNamespace]
		}
	})
	switch {
	case e.Initial:
		q.Resync(e.ID.Name)
	case e.Before == nil || e.After == nil || !sameButForStatus(e.Before, e.After):
		q.Add(e.ID.Name)
	}
}

func (c *controller) noteDeletion(last *store.Item) {
	if removal.Overtaken(last, keys.FinalizerObject) {
		c.remember(last.Name, func(m *memory) { m.overtaken = last })
	}
}

func (c *controller) resyncAll() {
	c.mu.Lock()
	all := slices.Collect(maps.Keys(c.memories))
	c.mu.Unlock()
	for _, name := range all {
		c.queue.Load().Resync(name)
	}
}

func (c *controller) wake(id lineage.ID) { c.queue.Load().Add(id.Name) }

func sameButForStatus(a, b *store.Item) bool {
	return a.UID == b.UID && a.Generation == b.Generation && equality.Semantic.DeepEqual(
		[]any{a.Annotations, a.Finalizers, a.OwnerReferences, a.DeletionTimestamp},
		[]any{b.Annotations, b.Finalizers, b.OwnerReferences, b.DeletionTimestamp})
}

// reported also wakes the Objects that copy from this one, since a secret value changes no status.
func (c *controller) reported(name string) {
	if q := c.queue.Load(); q != nil {
		q.Add(name)
		c.waiting.Wake(reportOf(name), q.Add)
	}
}

// reportOf is the topic of those who wait for an Object's next report.
func reportOf(name string) lineage.ID { return lineage.ID{Name: name} }

func (c *controller) lane(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.memories[name]; m != nil {
		return m.lane
	}
	return ""
}

// remember runs do on an Object's memory under the lock, and returns that memory.
func (c *controller) remember(name string, do func(*memory)) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.memories[name]
	if m == nil {
		m = &memory{}
		c.memories[name] = m
	}
	do(m)
	return m
}

// forget drops all that is kept of an Object that is gone.
func (c *controller) forget(name string) {
	c.waiting.Forget(name)
	c.fence.Forget(idOf(name))
	c.usages.Forget(idOf(name))
	c.pauses.Forget(idOf(name))
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memories, name)
}
