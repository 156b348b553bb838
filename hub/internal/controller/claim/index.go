package claim

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// interest is the changes of spokes that a claim's last pass depended on.
type interest int

const (
	noSpokes interest = iota
	spokeStates
	spokeCapacity
)

// memo is what a claim's reconciliations pass on to each other. Losing it costs work, never truth.
type memo struct {
	uid      types.UID
	replicas map[string]*replica
	// unsure names the composites whose creation failed in a way that may yet have made them.
	unsure []string
	// repaired is when a copy that someone else had changed was last put back.
	repaired time.Time
	// unwritten is since when a passing status has been held back.
	unwritten time.Time
	// published is when the connection secret was last written.
	published time.Time
	details   detailsMemo
}

// index knows the claims of one kind and the composites that may be theirs.
type index struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
}

type entry struct {
	composites map[string]struct{}
	memo       *memo
	interest   interest
	// readsConfigs is whether a copy has ever pinned an EnvironmentConfig.
	readsConfigs bool
	// overtaken is the last state of a claim that was deleted in spite of its finalizer.
	overtaken *store.Item
	// woken is whether a delayed reconciliation is on its way.
	woken bool
	// touched names the composites with an Object that has changed since the claim's details were made.
	touched map[string]struct{}
}

// with runs f on the claim's entry, and drops an entry that is left empty.
func (x *index) with(key types.NamespacedName, f func(*entry)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entries[key]
	if e == nil {
		e = &entry{composites: map[string]struct{}{}}
		x.entries[key] = e
	}
	if f(e); e.memo == nil && e.overtaken == nil && len(e.composites) == 0 {
		delete(x.entries, key)
	}
}

func (x *index) add(key types.NamespacedName, composite string) {
	x.with(key, func(e *entry) { e.composites[composite] = struct{}{} })
}

func (x *index) composites(key types.NamespacedName) (names map[string]struct{}) {
	x.with(key, func(e *entry) { names = maps.Clone(e.composites) })
	return names
}

func (x *index) memo(key types.NamespacedName, uid types.UID) (m *memo) {
	x.with(key, func(e *entry) {
		if e.memo == nil || e.memo.uid != uid {
			e.memo = &memo{uid: uid}
		}
		if e.overtaken != nil && e.overtaken.UID != uid {
			e.overtaken = nil // A new claim of that name has taken its composites.
		}
		m = e.memo
	})
	return m
}

func (x *index) forget(key types.NamespacedName) {
	x.with(key, func(e *entry) { e.memo, e.overtaken = nil, nil })
}

func (x *index) setInterest(key types.NamespacedName, in interest) {
	x.with(key, func(e *entry) { e.interest = in })
}

func (x *index) readsConfigs(key types.NamespacedName) {
	x.with(key, func(e *entry) { e.readsConfigs = true })
}

// claims returns the claims that have at least this interest in spokes.
func (x *index) claims(atLeast interest) []types.NamespacedName {
	return x.reconciled(func(e *entry) bool { return e.interest >= atLeast })
}

func (x *index) configReaders() []types.NamespacedName {
	return x.reconciled(func(e *entry) bool { return e.readsConfigs })
}

// reconciled returns the claims that have been reconciled and match.
func (x *index) reconciled(match func(*entry) bool) []types.NamespacedName {
	x.mu.Lock()
	defer x.mu.Unlock()
	var keys []types.NamespacedName
	for key, e := range x.entries {
		if e.memo != nil && match(e) {
			keys = append(keys, key)
		}
	}
	return keys
}

// touch notes that an Object below one of the claim's composites has changed, and reports whether that is news.
func (x *index) touch(key types.NamespacedName, composite string) (first bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entries[key]
	if e == nil || e.memo == nil {
		return false
	}
	if _, own := e.composites[composite]; !own {
		return false
	}
	if first = e.touched == nil; first {
		e.touched = map[string]struct{}{}
	}
	e.touched[composite] = struct{}{}
	return first
}

func (x *index) isTouched(key types.NamespacedName) (touched bool) {
	x.with(key, func(e *entry) { touched = e.touched != nil })
	return touched
}

// takeTouched returns what touch has noted, and forgets it.
func (x *index) takeTouched(key types.NamespacedName) (composites map[string]struct{}) {
	x.with(key, func(e *entry) { composites, e.touched = e.touched, nil })
	return composites
}
