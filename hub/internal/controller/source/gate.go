package source

import (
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
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/content/folder"
)

// annotationChanged is the time (RFC 3339) at which a Source last changed a resource that its gate
// waits for. It is part of that write, and tells a restarted hub what it was waiting for.
const annotationChanged = keys.StatePrefix + "changed"

// isHolder reports whether resources of the kind are claims, composites or Objects.
func (s surroundings) isHolder(kind schema.GroupKind) bool {
	return s.claimKinds.Has(kind) || s.compositeKinds.Has(kind) || kind == objectv1.ObjectKind.GroupKind()
}

// closesGate reports whether changing a resource of the kind can move a resource between holders.
func (s surroundings) closesGate(kind schema.GroupKind) bool {
	return s.isHolder(kind) || kind == kindComposition || kind == kindEnvironmentConfig
}

// isChange tells a new manifest from one that is only put back, or taken over from another Source.
func (p *pass) isChange(e *entry) bool {
	return p.closesGate(e.id.GroupKind) && e.heldBy == "" && !e.hasMatched &&
		(e.live == nil || e.live.Annotations[keys.AnnotationApplied] != e.digest)
}

// applyChange is apply behind a closed gate.
func (p *pass) applyChange(ctx context.Context, entries []*entry, leavers []*leaver) bool {
	changed := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !p.isChange(e) })
	dropped := sets.New[folder.ID]()
	for _, l := range leavers {
		dropped.Insert(l.id)
	}
	merge := func(include func(*entry) bool) {
		written := writes{}
		for _, e := range changed {
			if include(e) {
				written[e.id], e.closedGate = e.id.WithVersion(e.version), true
			}
		}
		p.change = p.change.merged(p.rev, written, dropped)
	}

	// A write that is refused again and again closes the gate once, and once more when it is accepted.
	merge(func(e *entry) bool { return !e.closedGate })
	p.noteLeaving(leavers)
	p.setGate()
	complete := p.apply(ctx, entries) && len(entries) == len(p.rev.resources)
	merge(func(e *entry) bool { return e.matches })
	if p.change != nil && complete {
		p.change.applied = true
	}
	return complete
}

// noteLeaving remembers the leavers whose successors may take over what they hold.
func (p *pass) noteLeaving(leavers []*leaver) {
	p.leaving = sets.New[lineage.ID]()
	for _, l := range leavers {
		if !l.spared() {
			p.leaving.Insert(lineage.ID(l.id))
		}
	}
}

func (p *pass) setGate() {
	p.Gates.Set(removal.SourceID(p.src.Name), removal.Gate{Open: p.change == nil, Leaving: p.leaving})
}

// updateGate opens the gate if the change is Healthy or overdue. Otherwise it says what is awaited.
func (p *pass) updateGate(ctx context.Context) (awaited string) {
	defer p.setGate()
	if p.change == nil {
		return ""
	}
	awaited = p.firstAwaited(ctx)
	left := p.change.left(time.Now())
	if awaited == "" || left == 0 {
		p.change = nil
		return ""
	}
	// The result of a pass that fails cannot ask for another at a set time.
	p.queue.AddAfter(requestFor(p.src.Name), left)
	return awaited
}

func (p *pass) firstAwaited(ctx context.Context) string {
	if !p.change.applied {
		return "the folder is applied"
	}
	for _, id := range slices.SortedFunc(maps.Keys(p.change.written), folder.ID.Compare) {
		if !p.isHolder(id.GroupKind) {
			continue
		}
		p.watch(p.change.written[id])
		// What cannot be read is not known to be Healthy, and observe reports the error.
		live, _ := p.get(ctx, p.change.written[id], id)
		if live == nil || !healthyAt(live.Generation, status.Conditions(live.Unstructured())) {
			return id.String() + " is Healthy"
		}
	}
	return ""
}

// resumeChange finds the change that the Source may have been in before the hub started.
func (p *pass) resumeChange(ctx context.Context) {
	if p.resumed {
		return
	}
	p.resumed = true
	written, latest, err := p.recentWrites(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell what the Source changed last")
		latest = time.Now()
	}
	if !latest.IsZero() {
		p.change = &change{written: written}
		p.change.left(latest)
	}
}

// recentWrites returns what the Source changed within the deadline, and when it last did.
func (p *pass) recentWrites(ctx context.Context) (written writes, latest time.Time, _ error) {
	held, err := decodeInventory(p.src.Annotations[annotationInventory])
	if err != nil {
		return nil, latest, err
	}
	written = writes{}
	now, kinds := time.Now(), map[schema.GroupKind]*meta.RESTMapping{}
	for id := range held {
		if !p.closesGate(id.GroupKind) {
			continue
		}
		live, err := p.find(ctx, id, kinds)
		if err != nil {
			return written, latest, err
		}
		if holderOf(live) != p.src.Name {
			continue
		}
		if at := changedAt(live, now); now.Sub(at) < removal.DefaultDeadline {
			written[id] = kinds[id.GroupKind].GroupVersionKind
			if at.After(latest) {
				latest = at
			}
		}
	}
	return written, latest, nil
}

// changedAt is zero for a resource without the annotation. Another replica's clock may be ahead.
func changedAt(o metav1.Object, now time.Time) time.Time {
	at, _ := time.Parse(time.RFC3339, o.GetAnnotations()[annotationChanged])
	if at.After(now) {
		return now
	}
	return at
}
