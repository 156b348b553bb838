package composite

import (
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
