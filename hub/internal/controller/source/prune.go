package source

import (
	"fmt"
	"slices"
	"time"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	// sizeable is the number of resources from which pruning more than half needs a confirmation.
	sizeable = 10
	// maxListed bounds the resources that status.pendingPrune names.
	maxListed = 50
)

// suspicious reports whether deleting so many of a Source's resources looks like an accident.
func suspicious(deleted, owned, wanted int) bool {
	return deleted > 0 && (wanted == 0 || owned >= sizeable && 2*deleted > owned)
}

// confirmationFor returns the request for a confirmation, if the revision would prune suspiciously much without one.
func confirmationFor(snap *snapshot, desired []*desiredResource, stale []staleResource) *outcome {
	src, rev := snap.source, snap.revision
	owned := len(stale) + len(filter(desired, func(d *desiredResource) bool { return appliedBy(d.live) == src.Name }))
	switch {
	case snap.confirmed() || !suspicious(len(filter(stale, staleResource.awaitsDeletion)), owned, len(rev.resources)):
		return nil
	case rev.missing:
		return askConfirmation(snap, stale, fmt.Sprintf("commit %.7s has no folder %s", rev.commit, src.Spec.Path))
	case len(rev.resources) == 0:
		return askConfirmation(snap, stale, fmt.Sprintf("the folder is empty at commit %.7s", rev.commit))
	}
	return askConfirmation(snap, stale, fmt.Sprintf("commit %.7s drops more than half of %d resources", rev.commit, owned))
}

func askConfirmation(snap *snapshot, stale []staleResource, why string) *outcome {
	deleted := filter(stale, staleResource.awaitsDeletion)
	pending := &fleet.PendingPrune{ID: snap.revision.id, Count: int32(len(deleted))} // an inventory is far smaller
	for _, r := range deleted[:min(len(deleted), maxListed)] {
		pending.Resources = append(pending.Resources, r.id.String())
	}
	return &outcome{
		pending: pending,
		failure: stalledf(fleet.ReasonConfirmationRequired, "%s: `axle source confirm %s` deletes %d", why, snap.source.Name, len(deleted)),
	}
}

func pruningf(format string, args ...any) *blocked.Error {
	return waiting(fleet.ReasonPruning, fmt.Errorf(format, args...))
}

// A prunePlan is what to do now with the stale resources of one stage.
type prunePlan struct {
	// release are those whose fate can be carried out. pending adds those whose deletion has begun.
	release, pending []staleResource
	// outcome says why the others wait.
	outcome outcome
}

// planPrune decides on the stale resources of one stage. awaited is what the gate waits for, or is
// empty, and own is the Source's inventory after the stages before.
func planPrune(snap *snapshot, stale []staleResource, awaited string, own inventory) (plan prunePlan) {
	for _, r := range stale {
		fate := r.fate(awaited != "", false)
		switch {
		case r.takenBy != "":
			plan.outcome.fail(pruningf("%s waits for Source %s to take it over", r.id, r.takenBy))
			continue
		case fate == deletion.Deferred:
			plan.outcome.fail(pruningf("%s is pruned once %s, or %.0f minutes after the change", r.id, awaited, removal.DefaultDeadline.Minutes()))
			plan.outcome.transient = true
			continue
		case fate == deletion.Deleted && r.live.DeletionTimestamp != nil:
			plan.pending = append(plan.pending, r)
			continue
		case fate == deletion.Deleted && stageOf(r.id.GroupKind) == stageContainers:
			if occupant, source := findOccupant(snap, own, r); source != "" {
				if snap.source.DeletionTimestamp == nil { // a deleted Source leaves it behind
					plan.outcome.fail(pruningf("%s is not deleted while it holds %s of Source %s", r.id, occupant, source))
				}
				continue
			}
		}
		plan.release, plan.pending = append(plan.release, r), append(plan.pending, r)
	}
	return plan
}

// findOccupant returns a resource that deleting a Namespace or CRD would take along, and the name of its Source.
func findOccupant(snap *snapshot, own inventory, container staleResource) (_ folder.ID, source string) {
	for i := range snap.sources {
		src, held := &snap.sources[i], own
		if src.Name != snap.source.Name {
			held, _ = decodeInventory(src.Annotations[annotationInventory]) // that Source reports the damage
		}
		ids := held.sorted()
		if n := slices.IndexFunc(ids, container.contains); n >= 0 {
			return ids[n], src.Name
		}
	}
	return folder.ID{}, ""
}

// A peer is another Source, and what its poller knows.
type peer struct {
	source *fleet.Source
	pollResult
}

// couldTake returns a test of whether a stale resource could have moved to a Source.
func couldTake(snap *snapshot, src *fleet.Source) func(staleResource) bool {
	limits := snap.confinementOf(src)
	return func(r staleResource) bool { return r.mayHaveMoved() && limits.permits(r.id) == nil }
}

// possibleTakers returns the other Sources that a stale resource could have moved to.
func possibleTakers(snap *snapshot, stale []staleResource) (takers []*fleet.Source) {
	for i := range snap.sources {
		src := &snap.sources[i]
		if src.Name != snap.source.Name && src.DeletionTimestamp == nil && slices.ContainsFunc(stale, couldTake(snap, src)) {
			takers = append(takers, src)
		}
	}
	return takers
}

// planHandover returns the stale resources with takenBy set. It also returns a reason to hold the prune
// back, while a peer that has not polled since asked, or that is failing, could have one of the rest.
func planHandover(snap *snapshot, stale []staleResource, peers []peer, asked time.Time) (_ []staleResource, hold *outcome) {
	stale = slices.Clone(stale)
	var late, broken string
	for _, p := range peers {
		could := couldTake(snap, p.source)
		if !slices.ContainsFunc(stale, could) {
			continue
		}
		failing := p.rev != nil && p.rev.failure != nil
		unreachable := failing && p.rev.commit == ""
		// A failing peer stands in the way only if this very commit may be what broke it.
		related := failing && gitrepo.Identify(p.source.Spec.Git.URL) == gitrepo.Identify(snap.source.Spec.Git.URL) &&
			(!unreachable || p.source.Annotations[annotationInventory] != "")
		switch {
		case unreachable && !related:
		case !unreachable && p.at.Before(asked):
			late = p.source.Name
		case related:
			broken = p.source.Name
		default:
			for i, r := range stale {
				if could(r) && p.rev.has(r.id) {
					stale[i].takenBy = p.source.Name
				}
			}
		}
	}
	switch {
	case !slices.ContainsFunc(stale, staleResource.mayHaveMoved):
	case late != "":
		hold = &outcome{failure: pruningf("waiting to see whether Source %s takes over what left the folder", late), transient: true}
	case broken != "" && !snap.confirmed() && slices.ContainsFunc(stale, staleResource.awaitsDeletion):
		hold = askConfirmation(snap, stale, fmt.Sprintf("what left the folder may have moved to Source %s, which is failing", broken))
	}
	return stale, hold
}
