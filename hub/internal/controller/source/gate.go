package source

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/content/folder"
)

// A gate keeps a Source's removal.Gate closed from the first write of a change until all of the change is
// Healthy. Meanwhile neither the Source nor the claims, composites and Objects below it prune.
type gate struct {
	gates        *removal.Gates
	id           lineage.ID
	requeueAfter func(time.Duration)

	// change is nil while the gate is open.
	change *change
	// resumed is true once a change from before a restart has been looked for.
	resumed bool
	// leaving is shared with the published gate, so it is replaced and never changed.
	leaving sets.Set[lineage.ID]
}

func (g *gate) publish() { g.gates.Set(g.id, removal.Gate{Open: g.change == nil, Leaving: g.leaving}) }

// addWrites adds to the change the resources that a revision writes, in place of the stale ones.
func (g *gate) addWrites(rev *revision, changed []*desiredResource, stale []staleResource) {
	written, replaced := writes{}, sets.New[folder.ID]()
	for _, d := range changed {
		written[d.id], d.closedGate = d.id.WithVersion(d.version), true
	}
	for _, r := range stale {
		replaced.Insert(r.id)
	}
	g.change = g.change.merged(rev, written, replaced)
}

// setLeaving notes the stale resources that are to be deleted, so that their successors may take over what they hold.
func (g *gate) setLeaving(stale []staleResource) {
	g.leaving = sets.New[lineage.ID]()
	for _, r := range stale {
		if !r.stays() {
			g.leaving.Insert(lineage.ID(r.id))
		}
	}
}

// update opens the gate if the change is Healthy or overdue. Otherwise it says what is awaited.
func (g *gate) update(ctx context.Context, o *observer) (awaited string) {
	defer g.publish()
	if g.change == nil {
		return ""
	}
	awaited = firstAwaited(ctx, o, g.change)
	left := g.change.timeLeft(time.Now())
	if awaited == "" || left == 0 {
		g.change = nil
		return ""
	}
	g.requeueAfter(left)
	return awaited
}

func firstAwaited(ctx context.Context, o *observer, c *change) string {
	if !c.applied {
		return "the folder is applied"
	}
	for _, id := range slices.SortedFunc(maps.Keys(c.written), folder.ID.Compare) {
		if !o.snap.kinds.isHolder(id.GroupKind) {
			continue
		}
		// What cannot be read is not known to be Healthy, and observeDesired reports the error.
		live, _ := o.get(ctx, c.written[id], id)
		if live == nil || !healthyAt(live.Generation, status.Conditions(live.Unstructured())) {
			return id.String() + " is Healthy"
		}
	}
	return ""
}

// resume finds the change that the Source may have been in before the hub started.
func (g *gate) resume(ctx context.Context, o *observer) {
	if g.resumed {
		return
	}
	g.resumed = true
	written, latest, err := recentWrites(ctx, o)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell what the Source changed last")
		latest = time.Now()
	}
	if !latest.IsZero() {
		g.change = &change{written: written}
		g.change.timeLeft(latest) // The first call starts the wait.
	}
}

// recentWrites returns what the Source changed within the deadline, and when it last did.
func recentWrites(ctx context.Context, o *observer) (written writes, latest time.Time, _ error) {
	held, err := decodeInventory(o.snap.source.Annotations[annotationInventory])
	if err != nil {
		return nil, latest, err
	}
	written, now := writes{}, time.Now()
	for id := range held {
		if !o.snap.kinds.closesGate(id.GroupKind) {
			continue
		}
		live, err := o.find(ctx, id)
		if err != nil {
			return written, latest, err
		}
		if appliedBy(live) != o.snap.source.Name {
			continue
		}
		if at := changedAt(live, now); now.Sub(at) < removal.DefaultDeadline {
			written[id] = o.mappings[id.GroupKind].GroupVersionKind
			if at.After(latest) {
				latest = at
			}
		}
	}
	return written, latest, nil
}

// changedAt is zero for a resource without annotationChanged. Another replica's clock may be ahead.
func changedAt(o metav1.Object, now time.Time) time.Time {
	at, _ := time.Parse(time.RFC3339, o.GetAnnotations()[annotationChanged])
	if at.After(now) {
		return now
	}
	return at
}
