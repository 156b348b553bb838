package source

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/apis/keys"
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

// writes are the changed resources that pruning waits for, each with the version that it is read at.
type writes map[folder.ID]schema.GroupVersionKind

// A change is what a Source has written, or is about to, and has yet to see Healthy. The Source's gate
// is closed for as long as it has one.
type change struct {
	// revision is the last that was merged into the change. It is empty for one from before a restart.
	revision string
	written  writes
	// replaced are the stale resources that the change takes the place of.
	replaced sets.Set[folder.ID]
	// applied is true once the whole folder is on the hub.
	applied  bool
	patience removal.Countdown
}

// merged returns the change after a revision that writes and drops these resources. Nil
// stands for no change.
func (c *change) merged(rev *revision, written writes, replaced sets.Set[folder.ID]) *change {
	// A commit does not wait for what an earlier one broke, unless that one has still to prune.
	if c != nil && c.applied && c.revision != "" && c.revision != rev.id &&
		(len(written) > 0 || len(replaced) > 0) && len(c.replaced.Intersection(replaced)) == 0 {
		c = nil
	}
	if c == nil && len(written) == 0 {
		return nil
	}
	next := *cmp.Or(c, &change{})
	kept := writes{}
	maps.Copy(kept, next.written)
	maps.DeleteFunc(kept, func(id folder.ID, _ schema.GroupVersionKind) bool { return !rev.has(id) })
	next.revision, next.written, next.replaced = rev.id, kept, replaced
	if len(written) > 0 {
		maps.Copy(next.written, written)
		next.applied = false
		next.patience.Restart()
	}
	return &next
}

// timeLeft returns how long the change may still keep the gate closed.
func (c *change) timeLeft(now time.Time) time.Duration {
	return c.patience.Left(removal.DefaultDeadline, now)
}

// healthyAt reports whether a claim, a composite or an Object is Healthy with the spec of that
// generation. A claim whose change was undone is Healthy too, but it is not Synced.
func healthyAt(generation int64, conditions []metav1.Condition) bool {
	healthy := meta.FindStatusCondition(conditions, keys.Healthy)
	return healthy != nil && healthy.Status == metav1.ConditionTrue && healthy.ObservedGeneration == generation &&
		!meta.IsStatusConditionFalse(conditions, keys.Synced)
}
