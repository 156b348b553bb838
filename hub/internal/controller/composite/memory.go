package composite

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	// A composite whose own writes keep waking it, as a template with random values does, is slowed to
	// one reconcile in loopInterval after loopBurst of them.
	loopBurst    = 30
	loopInterval = 2 * time.Second
	// maxUnsteady is how many reconciles a status may take to settle. One that holds the time never does.
	maxUnsteady = 4
)

// memory is what one reconcile of a composite leaves for the next. Losing it costs at most a write
// that changes nothing. It needs no lock, since a composite is never reconciled twice at once.
type memory struct {
	uid types.UID
	// generation is the composite's at the end of the last reconcile.
	generation int64
	// loop has a token taken for each reconcile that woke the composite again.
	loop *rate.Limiter

	// composed is set once a render has been stored. References made since are not a restore's.
	composed bool
	// recovered is set once a restored composite has seen the status of all its children again.
	recovered bool
	// mirrors are those of the last render. Without them a render may have to wait for a spoke.
	mirrors mirrors
	// normalized holds the content digest of each child that differed from its render even in the
	// reply to the apply, as after a mutating webhook. Applying it again would change nothing.
	normalized map[lineage.ID]string
	schemas    schemaRecheck

	// healthWait times the wait for health before pruning, and leaving are the children to be pruned.
	healthWait removal.Countdown
	leaving    sets.Set[lineage.ID]
	// deletionCause is why the composite is being deleted, once that is known.
	deletionCause deletion.Cause

	statusPacer pace.Pacer
	// unsteady counts the reconciles in a row that changed the author's status fields.
	unsteady int
	// publishedAt is when the connection secret changed, until the status says so.
	publishedAt string
	// warnings are those of the render for which Events were last emitted.
	warnings []string
}

func newMemory(uid types.UID) *memory {
	return &memory{uid: uid, loop: rate.NewLimiter(rate.Every(loopInterval), loopBurst)}
}

// isLooping reports whether the composite has woken itself too often. An edit of its spec never waits.
func (m *memory) isLooping(generation int64) bool {
	return m.loop.Tokens() < 1 && m.generation == generation
}

// isSteady reports whether a render saw the status that it then produced, or never will.
func (m *memory) isSteady(rendered map[string]any, stored *unstructured.Unstructured) bool {
	return m.unsteady >= maxUnsteady || sameJSON(rendered, statusOf(stored))
}

// setLeaving records and returns the children that have left the render, which others may take over.
// A newcomer among them restarts the wait for health.
func (m *memory) setLeaving(pruned []*unstructured.Unstructured) (leaving sets.Set[lineage.ID]) {
	if len(pruned) > 0 {
		leaving = sets.New[lineage.ID]()
	}
	for _, u := range pruned {
		leaving.Insert(refTo(u).ID())
	}
	if !m.leaving.IsSuperset(leaving) {
		m.healthWait.Restart()
	}
	m.leaving = leaving
	return leaving
}

// noteNormalized updates normalized from the replies to applies.
func (m *memory) noteNormalized(applied []*desired) {
	for _, d := range applied {
		id := refTo(d.Object).ID()
		delete(m.normalized, id)
		if d.err == nil && !hasRenderedFields(d.Object, d.Existing) {
			if m.normalized == nil {
				m.normalized = map[lineage.ID]string{}
			}
			m.normalized[id] = contentDigest(d.Existing)
		}
	}
}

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
