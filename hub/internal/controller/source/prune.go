package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	// sizeable is the number of resources from which pruning more than half needs a confirmation.
	sizeable  = 10
	maxListed = 50
)

func (p *pass) confirmed() bool { return p.src.Annotations[fleet.AnnotationConfirmed] == p.rev.id }

// suspicious reports whether deleting so many of a Source's resources looks like an accident.
func suspicious(doomed, owned, wanted int) bool {
	return doomed > 0 && (wanted == 0 || owned >= sizeable && 2*doomed > owned)
}

// awaitsConfirmation holds back the whole of a revision that would prune suspiciously much.
func (p *pass) awaitsConfirmation(entries []*entry, leavers []*leaver) bool {
	owned := len(leavers)
	for _, e := range entries {
		if holderOf(e.live) == p.src.Name {
			owned++
		}
	}
	tooMany := func() bool { return suspicious(len(doomedOf(leavers)), owned, len(p.rev.resources)) }
	if p.confirmed() || !tooMany() {
		return false
	}
	if !p.findHeirs(leavers) {
		return true
	}
	if !tooMany() {
		return false
	}
	switch {
	case p.rev.missing:
		p.askConfirmation(leavers, fmt.Sprintf("commit %.7s has no folder %s", p.rev.commit, p.src.Spec.Path))
	case len(p.rev.resources) == 0:
		p.askConfirmation(leavers, fmt.Sprintf("the folder is empty at commit %.7s", p.rev.commit))
	default:
		p.askConfirmation(leavers, fmt.Sprintf("commit %.7s drops more than half of %d resources", p.rev.commit, owned))
	}
	return true
}

func (p *pass) askConfirmation(leavers []*leaver, why string) {
	doomed := doomedOf(leavers)
	p.pending = &fleet.PendingPrune{ID: p.rev.id, Count: int32(len(doomed))} // an inventory is far smaller
	for _, l := range doomed[:min(len(doomed), maxListed)] {
		p.pending.Resources = append(p.pending.Resources, l.id.String())
	}
	p.failure = failf(fleet.ReasonConfirmationRequired, "%s: `axle source confirm %s` deletes %d", why, p.src.Name, len(doomed))
}

// prune lets the leavers go. A stage is gone before the one under it is touched, so that claims can
// still reach their spokes while they are deleted.
func (p *pass) prune(ctx context.Context, leavers []*leaver) error {
	if !p.findHeirs(leavers) {
		return nil
	}
	p.noteLeaving(leavers)
	awaited := p.updateGate(ctx)
	draining, err := p.drainSpokes(ctx, leavers)
	if err != nil {
		return err
	}
	// A drain can take days, so it holds up only the spoke and its credentials.
	leavers = those(leavers, func(l *leaver) bool {
		return l.spared() || !slices.ContainsFunc(draining, func(spoke *leaver) bool { return l == spoke || givesAccess(l.id, spoke.live) })
	})
	for s := stageCount - 1; s >= 0; s-- {
		var batch, going []*leaver
		for _, l := range those(leavers, func(l *leaver) bool { return stageOf(l.id.GroupKind) == s }) {
			switch fate := l.fate(awaited != "", false); {
			case l.heir != "":
				p.fail(failf(fleet.ReasonPruning, "%s waits for Source %s to take it over", l.id, l.heir))
			case fate == deletion.Deleted && l.live.DeletionTimestamp != nil:
				going = append(going, l)
			case fate == deletion.Deferred:
				p.fail(failf(fleet.ReasonPruning, "%s is pruned once %s, or %.0f minutes after the change", l.id, awaited, removal.DefaultDeadline.Minutes()))
				p.passing = true
			case fate == deletion.Deleted && p.isOccupied(l):
			default:
				batch, going = append(batch, l), append(going, l)
			}
		}
		if err := p.releaseAll(ctx, batch); err != nil {
			return err
		}
		if going = those(going, func(l *leaver) bool { _, listed := p.next[l.id]; return listed }); len(going) > 0 {
			p.fail(failf(fleet.ReasonPruning, "%s is being pruned", going[0].id))
			p.passing = p.passing || len(batch) > 0
			return nil
		}
	}
	return nil
}

// isOccupied reports whether deleting a Namespace or CRD would take a Source's resource with it.
func (p *pass) isOccupied(l *leaver) bool {
	if stageOf(l.id.GroupKind) != stageContainers {
		return false
	}
	inside := func(id folder.ID) bool { return id.Namespace == l.id.Name }
	if l.id.GroupKind == kindCRD {
		kind, _ := child(l.live.Unstructured().Object, "spec", "names")["kind"].(string)
		_, group, _ := strings.Cut(l.id.Name, ".")
		inside = func(id folder.ID) bool { return id.Group == group && id.Kind == kind }
	}
	for i := range p.sources {
		name, held := p.sources[i].Name, p.next
		if name != p.src.Name {
			held, _ = decodeInventory(p.sources[i].Annotations[annotationInventory]) // that Source reports the damage
		}
		ids := held.sorted()
		if n := slices.IndexFunc(ids, inside); n >= 0 {
			if p.src.DeletionTimestamp == nil { // a deleted Source leaves it behind
				p.fail(failf(fleet.ReasonPruning, "%s is not deleted while it holds %s of Source %s", l.id, ids[n], name))
			}
			return true
		}
	}
	return false
}
