package claim

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// A memory is what one reconcile of a claim passes on to the next. Only the claim's worker uses it.
// Losing it costs work, and no stored state depends on it.
type memory struct {
	uid types.UID
	// composites spares parsing, and holds those just created, which the watch may not have reported yet.
	composites map[types.NamespacedName]*composite
	// unconfirmed are the composites whose creation returned an error, and may have succeeded all the same.
	unconfirmed sets.Set[types.NamespacedName]
	// repaired is when a copy that someone else had edited was last put back.
	repaired time.Time
	// published is when the connection secret was last written.
	published time.Time
	// status holds back a status that is likely to change again soon.
	status  pace.Pacer
	details detailsMemory
}

// A spokeDependency says which changes of spokes can affect a claim. Each includes those before it.
type spokeDependency int

const (
	noSpokes spokeDependency = iota
	spokeStates
	spokeCapacity
)

// An index is what the watches and the workers share about the claims of one kind.
type index struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
}

type entry struct {
	// composites are those whose labels name the claim. Anyone could have set these, so they prove no binding.
	composites sets.Set[types.NamespacedName]
	// memory is nil until the claim has been reconciled.
	memory *memory
	spokes spokeDependency
	// readsConfigs is whether a copy has ever pinned an EnvironmentConfig.
	readsConfigs bool
	// unfinalized is the last state of a claim that was deleted in spite of its finalizer.
	unfinalized *store.Item
	// scheduled is whether a timer is about to queue the claim.
	scheduled bool
	// staleOutlines are the composites with an Object that has changed since the claim's details were made.
	staleOutlines sets.Set[types.NamespacedName]
}

func newIndex() *index { return &index{entries: map[types.NamespacedName]*entry{}} }

// with runs f on the claim's entry under the lock, and drops an entry that is left empty.
func (x *index) with(claim types.NamespacedName, f func(*entry)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entries[claim]
	if e == nil {
		e = &entry{composites: sets.New[types.NamespacedName]()}
		x.entries[claim] = e
	}
	if f(e); e.memory == nil && e.unfinalized == nil && len(e.composites) == 0 {
		delete(x.entries, claim)
	}
}

func (x *index) addComposite(claim, composite types.NamespacedName) {
	x.with(claim, func(e *entry) { e.composites.Insert(composite) })
}

func (x *index) composites(claim types.NamespacedName) (keys sets.Set[types.NamespacedName]) {
	x.with(claim, func(e *entry) { keys = e.composites.Clone() })
	return keys
}

// memory returns the claim's memory. A claim that was made again under the same name starts with none.
func (x *index) memory(claim types.NamespacedName, uid types.UID) (m *memory) {
	x.with(claim, func(e *entry) {
		if e.memory == nil || e.memory.uid != uid {
			e.memory = &memory{uid: uid}
		}
		if e.unfinalized != nil && e.unfinalized.UID != uid {
			e.unfinalized = nil // The new claim has taken over the composites.
		}
		m = e.memory
	})
	return m
}

func (x *index) unfinalized(claim types.NamespacedName) (last *store.Item) {
	x.with(claim, func(e *entry) { last = e.unfinalized })
	return last
}

func (x *index) forget(claim types.NamespacedName) {
	x.with(claim, func(e *entry) { e.memory, e.unfinalized = nil, nil })
}

// claims returns those that have been reconciled and match.
func (x *index) claims(match func(types.NamespacedName, *entry) bool) (keys []types.NamespacedName) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for key, e := range x.entries {
		if e.memory != nil && match(key, e) {
			keys = append(keys, key)
		}
	}
	return keys
}

// markOutlineStale notes that an Object below one of the claim's composites has changed. It reports
// whether that is the first since takeStaleOutlines. It is called for every Object of the hub, so it
// does not use index.with, which allocates an entry for an unknown claim.
func (x *index) markOutlineStale(claim, composite types.NamespacedName) (first bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entries[claim]
	if e == nil || e.memory == nil || !e.composites.Has(composite) {
		return false
	}
	if first = e.staleOutlines == nil; first {
		e.staleOutlines = sets.New[types.NamespacedName]()
	}
	e.staleOutlines.Insert(composite)
	return first
}

func (x *index) hasStaleOutlines(claim types.NamespacedName) (stale bool) {
	x.with(claim, func(e *entry) { stale = e.staleOutlines != nil })
	return stale
}

func (x *index) takeStaleOutlines(claim types.NamespacedName) (composites sets.Set[types.NamespacedName]) {
	x.with(claim, func(e *entry) { composites, e.staleOutlines = e.staleOutlines, nil })
	return composites
}
