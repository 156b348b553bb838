package composite

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

// An index holds, for each composite, what watches have shown of its children. The zero value is ready.
type index struct {
	mu      sync.Mutex
	entries map[lineage.ID]*indexEntry
}

type indexEntry struct {
	indexedChildren
	// lane is the namespace of the composite's claim, by which the work queue is fair.
	lane   string
	memory *memory
}

// indexedChildren are the children of one composite according to the watches.
type indexedChildren struct {
	// present name the composite as their parent, whether or not it lists them.
	present []lineage.Ref
	// deleted are those whose deletion was seen. They are known to be gone, not merely absent.
	deleted sets.Set[lineage.ID]
}

// entry must be called with the lock held.
func (x *index) entry(id lineage.ID) *indexEntry {
	if x.entries == nil {
		x.entries = map[lineage.ID]*indexEntry{}
	}
	if x.entries[id] == nil {
		x.entries[id] = &indexEntry{}
	}
	return x.entries[id]
}

func (x *index) lane(id lineage.ID) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.entries[id]; e != nil {
		return e.lane
	}
	return ""
}

func (x *index) setLane(id lineage.ID, lane string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.entry(id).lane = lane
}

func (x *index) addChild(parent lineage.ID, child lineage.Ref) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entry(parent)
	delete(e.deleted, child.ID())
	if !slices.ContainsFunc(e.present, hasID(child.ID())) {
		e.present = append(e.present, child)
	}
}

func (x *index) removeChild(parent, child lineage.ID, deleted bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entry(parent)
	e.present = slices.DeleteFunc(e.present, hasID(child))
	if deleted {
		if e.deleted == nil {
			e.deleted = sets.New[lineage.ID]()
		}
		e.deleted.Insert(child)
	}
}

// get returns a copy of a composite's children, and its memory, which is new if its UID is. It forgets
// the deletions of children that the composite no longer lists.
func (x *index) get(id lineage.ID, uid types.UID, listed []lineage.Ref) (indexedChildren, *memory) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.entry(id)
	if e.memory == nil || e.memory.uid != uid {
		e.memory = newMemory(uid)
	}
	maps.DeleteFunc(e.deleted, func(child lineage.ID, _ sets.Empty) bool { return !slices.ContainsFunc(listed, hasID(child)) })
	present := slices.SortedFunc(slices.Values(e.present), func(a, b lineage.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return indexedChildren{present, maps.Clone(e.deleted)}, e.memory
}

// forget drops a composite that is gone. Children that outlive it stay, for its successor to find.
func (x *index) forget(id lineage.ID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.entries[id]; e != nil && len(e.present) > 0 {
		e.memory = nil
	} else {
		delete(x.entries, id)
	}
}
