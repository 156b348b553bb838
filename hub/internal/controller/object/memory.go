package object

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
)

// pausedRevision is the revision of the empty request of a paused Object.
const pausedRevision = "paused"

// memory is what is kept of an Object between reconciles. A restart may lose all of it.
type memory struct {
	// These three are shared with the watches, and guarded by the lock of memories.
	lane string
	gone goneObject
	// finalized is the version of a deleted Object that was found to need its finalizer no more.
	finalized *store.Item

	// The rest belongs to the Object's reconcile.
	requests  requests
	adoption  adoptionEvent
	pruning   pruning
	conflicts conflicts
	status    statusMemory
	cause     knownCause
	// retained holds the resources that have been given their RetainedResource.
	retained sets.Set[target.Key]
}

// A goneObject is what is left to clean up for an Object that no longer exists.
type goneObject struct {
	// last is its last version, whose referents may still have its finalizer.
	last *store.Item
	// unfinalized is set if it was deleted in spite of its finalizer, so that its resources remain.
	unfinalized *store.Item
}

// pause sends an empty request to each spoke that may know the Object. Withdrawing the requests would not
// do: a pull agent that is away, or that only an earlier hub has talked to, goes on with what it has stored.
func (m *memory) pause(object *objectv1.Object) {
	spokes := slices.Clone(m.requests.spokes)
	if st, err := stateOf(object); err == nil { // A damaged state is reported once the Object is resumed.
		spokes = append(spokes, st.targets.Spokes()...)
	}
	for _, spoke := range spokes {
		m.requests.send(spoke, converge.Desired{Name: object.Name, Revision: pausedRevision})
	}
	m.pruning.wait.Restart()
}

// requests tracks the spokes to which one Object has sent a request.
type requests struct {
	fleet  *delivery.Fleet
	object string
	spokes []string
}

// send hands a request to a spoke's engine, and returns what is known of it so far.
func (r *requests) send(spoke string, d converge.Desired) delivery.View {
	if !slices.Contains(r.spokes, spoke) {
		r.spokes = append(r.spokes, spoke)
	}
	r.fleet.Set(spoke, d)
	return r.fleet.View(spoke, r.object)
}

// withdraw stops the work for the Object on all spokes but those in keep. It changes no resource.
func (r *requests) withdraw(keep ...string) {
	r.spokes = slices.DeleteFunc(r.spokes, func(spoke string) bool {
		if slices.Contains(keep, spoke) {
			return false
		}
		r.fleet.Forget(spoke, r.object)
		return true
	})
}

// memories holds the memory of every Object.
type memories struct {
	fleet *delivery.Fleet
	mu    sync.Mutex
	byID  map[lineage.ID]*memory
}

// update runs change on an Object's memory under the lock, and creates the memory if there is none.
func (ms *memories) update(id lineage.ID, change func(*memory)) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byID[id] == nil {
		ms.byID[id] = &memory{requests: requests{fleet: ms.fleet, object: id.Name}}
	}
	change(ms.byID[id])
}

// recall returns an Object's memory at the start of a reconcile. current is nil if the Object is gone.
func (ms *memories) recall(id lineage.ID, current *store.Item) (found *memory, gone goneObject) {
	ms.update(id, func(m *memory) {
		if current != nil && m.gone.unfinalized != nil && m.gone.unfinalized.UID != current.UID {
			m.gone.unfinalized = nil // Resources are marked by name, so they are the new Object's now.
		}
		found, gone = m, m.gone
	})
	return found, gone
}

// shared returns the lane and the finalized version of an Object, if it has a memory.
func (ms *memories) shared(id lineage.ID) (lane string, finalized *store.Item) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.byID[id]; m != nil {
		return m.lane, m.finalized
	}
	return "", nil
}

func (ms *memories) lane(id lineage.ID) string {
	lane, _ := ms.shared(id)
	return lane
}

func (ms *memories) ids() []lineage.ID {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return slices.Collect(maps.Keys(ms.byID))
}

func (ms *memories) forget(id lineage.ID) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.byID, id)
}
