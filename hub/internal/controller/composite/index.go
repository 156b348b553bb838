package composite

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A composite whose own writes keep waking it, as a template with random values does, is slowed to
// loopRate after loopBurst turns.
const (
	loopBurst = 30
	loopRate  = rate.Limit(0.5)
)

// families is what watches have shown of each composite and its children.
type families struct {
	mu      sync.Mutex
	members map[lineage.ID]*family
}

type family struct {
	lane string
	// children name the composite as their parent, whether or not it lists them.
	children []lineage.Ref
	// deleted are children whose deletion was seen. They are known to be gone, not merely absent.
	deleted map[lineage.ID]bool
	memory  *memory
}

// memory is what one turn leaves for the next. Losing it costs at most a write that changes nothing.
// Only the composite's own reconciliation uses it.
type memory struct {
	uid        types.UID
	generation int64
	// composed is set once a render has been stored. References made since are not a restore's.
	composed bool
	// recovered is set once a restored composite has seen all its children again.
	recovered bool
	// published is when the connection secret changed, until the status says so.
	published string
	// passingSince is when an unwritten passing state began.
	passingSince time.Time
	// unsteady counts the turns in a row that changed the author's status fields.
	unsteady int
	loop     *rate.Limiter
	// normalised holds the content of children that differed from their render just after it was applied.
	normalised map[lineage.ID]string
	warnings   []string
	// mirrors are those of the last render. Without them a render may have to wait for a spoke.
	mirrors mirrors
	// patience times the wait for health before pruning, and leaving is what was last waiting.
	patience removal.Patience
	leaving  sets.Set[lineage.ID]
	// cause is why the composite is being deleted, once that is known.
	cause deletion.Cause
}

// of must be called with the lock held.
func (f *families) of(id lineage.ID) *family {
	if f.members == nil {
		f.members = map[lineage.ID]*family{}
	}
	if f.members[id] == nil {
		f.members[id] = &family{}
	}
	return f.members[id]
}

func (f *families) lane(id lineage.ID) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[id]; m != nil {
		return m.lane
	}
	return ""
}

func (f *families) setLane(id lineage.ID, lane string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.of(id).lane = lane
}

func (f *families) add(parent lineage.ID, child lineage.Ref) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.of(parent)
	delete(m.deleted, child.ID())
	if !slices.ContainsFunc(m.children, is(child.ID())) {
		m.children = append(m.children, child)
	}
}

func (f *families) remove(parent, child lineage.ID, deleted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.of(parent)
	m.children = slices.DeleteFunc(m.children, is(child))
	if deleted {
		if m.deleted == nil {
			m.deleted = map[lineage.ID]bool{}
		}
		m.deleted[child] = true
	}
}

func is(id lineage.ID) func(lineage.Ref) bool {
	return func(r lineage.Ref) bool { return r.ID() == id }
}

// recall returns what is known of a composite, and drops the deletions that it no longer refers to.
func (f *families) recall(id lineage.ID, uid types.UID, listed []lineage.Ref) family {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.of(id)
	if m.memory == nil || m.memory.uid != uid {
		m.memory = &memory{uid: uid, loop: rate.NewLimiter(loopRate, loopBurst)}
	}
	maps.DeleteFunc(m.deleted, func(child lineage.ID, _ bool) bool { return !slices.ContainsFunc(listed, is(child)) })
	children := slices.SortedFunc(slices.Values(m.children), func(a, b lineage.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return family{children: children, deleted: maps.Clone(m.deleted), memory: m.memory}
}

// forget drops a composite that is gone. Children that outlive it stay known, for its successor.
func (f *families) forget(id lineage.ID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[id]; m != nil && len(m.children) > 0 {
		m.memory = nil
	} else {
		delete(f.members, id)
	}
}
