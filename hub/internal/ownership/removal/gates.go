package removal

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

// DefaultDeadline is how long pruning waits for health where no rollout says otherwise.
const DefaultDeadline = 10 * time.Minute

// maxDepth ends a walk through a cycle of parents. It is above the limit on nested composites.
const maxDepth = 32

// A Gate says whether a composite or a Source, and the holders below it, may prune. Its holder
// closes it before the first write of a change, and opens it once all of the change is Healthy. So a
// resource that moves from one child to another is never unwanted in between.
type Gate struct {
	Open bool
	// Overdue is true once the holder has waited its deadline, and so no longer waits for its Source.
	Overdue bool
	// Deadline bounds the wait for health. Zero takes the parent's.
	Deadline time.Duration
	// Parent is the composite or Source above the holder, if any. ListedAs is the ID under which Parent
	// lists the holder: its own, or that of its claim.
	Parent, ListedAs lineage.ID
	// Leaving are the children that the holder no longer wants, and has yet to remove.
	Leaving sets.Set[lineage.ID]
	// Retained is true for a composite that is retained, whose resources other holders may take over.
	Retained bool
}

// Gates holds the gate of each composite and Source. They live in memory: after a restart each is
// closed until its holder has been reconciled. The zero value is ready.
type Gates struct {
	mu    sync.Mutex
	gates map[lineage.ID]Gate
	// waiting holds, for each gate, who is to be woken by its next change.
	waiting map[lineage.ID]map[lineage.ID]func(lineage.ID)
}

// Set replaces a holder's gate.
func (g *Gates) Set(holder lineage.ID, gate Gate) {
	g.mu.Lock()
	old, known := g.gates[holder]
	if known && old.Open == gate.Open && old.Overdue == gate.Overdue && old.Deadline == gate.Deadline && old.Retained == gate.Retained &&
		old.Parent == gate.Parent && old.ListedAs == gate.ListedAs && maps.Equal(old.Leaving, gate.Leaving) {
		g.mu.Unlock()
		return
	}
	if g.gates == nil {
		g.gates = map[lineage.ID]Gate{}
	}
	g.gates[holder] = gate
	g.unlockAndWake(holder)
}

// Forget drops the gate of a holder that is gone.
func (g *Gates) Forget(holder lineage.ID) {
	g.mu.Lock()
	delete(g.gates, holder)
	g.unlockAndWake(holder)
}

func (g *Gates) unlockAndWake(holder lineage.ID) {
	woken := g.waiting[holder]
	delete(g.waiting, holder)
	g.mu.Unlock()
	for id, wake := range woken {
		wake(id)
	}
}

// A Waiter is woken once, when the answer that it got may have changed. Wake must not block.
type Waiter struct {
	ID   lineage.ID
	Wake func(lineage.ID)
}

func (g *Gates) await(holder lineage.ID, w Waiter) {
	if g.waiting == nil {
		g.waiting = map[lineage.ID]map[lineage.ID]func(lineage.ID){}
	}
	if g.waiting[holder] == nil {
		g.waiting[holder] = map[lineage.ID]func(lineage.ID){}
	}
	g.waiting[holder][w.ID] = w.Wake
}

// IsOpen reports whether the gate of a holder and all gates above it are open. It is true for the zero ID,
// which stands for no holder.
func (g *Gates) IsOpen(holder lineage.ID, w Waiter) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for range maxDepth {
		if holder == (lineage.ID{}) {
			return true
		}
		gate := g.gates[holder]
		if !gate.Open {
			g.await(holder, w)
			return false
		}
		if gate.Overdue && gate.Parent.GroupKind == sourceKind {
			return true
		}
		if gate.Parent.GroupKind == sourceKind && !g.gates[gate.Parent].Open {
			g.await(holder, w) // The holder may become overdue before the Source's gate opens.
		}
		holder = gate.Parent
	}
	return false
}

// Deadline returns how long a child of the holder waits for health.
func (g *Gates) Deadline(holder lineage.ID) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	gate := g.gates[holder]
	for depth := 0; gate.Deadline == 0 && gate.Parent != (lineage.ID{}) && depth < maxDepth; depth++ {
		gate = g.gates[gate.Parent]
	}
	return cmp.Or(gate.Deadline, DefaultDeadline)
}

// IsLeaving reports whether a child of a holder, or anything above it, is only waiting to be removed.
func (g *Gates) IsLeaving(holder, child lineage.ID, w Waiter) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for depth := 0; holder != (lineage.ID{}) && depth < maxDepth; depth++ {
		g.await(holder, w)
		gate := g.gates[holder]
		if gate.Retained || gate.Leaving.Has(child) {
			return true
		}
		holder, child = gate.Parent, gate.ListedAs
	}
	return false
}

// A Countdown counts down a wait, such as that for health before pruning. Its zero value has not begun.
type Countdown struct {
	since time.Time
}

// Restart begins the wait anew, for a new change.
func (c *Countdown) Restart() { c.since = time.Time{} }

// Left returns how long there is still to wait. The wait begins with the first call.
func (c *Countdown) Left(deadline time.Duration, now time.Time) time.Duration {
	if c.since.IsZero() {
		c.since = now
	}
	return max(c.since.Add(deadline).Sub(now), 0)
}
