package source

import (
	"fmt"
	"slices"
	"time"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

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
