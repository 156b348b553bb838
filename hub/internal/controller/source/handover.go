package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// findHeirs has each Source that could take a leaver look at git again, since the resource may have
// moved to a folder that is polled later. It reports whether the rest may now be let go.
func (p *pass) findHeirs(leavers []*leaver) bool {
	p.pruneRequest.see(fmt.Sprint(p.rev.id, p.rev.found, p.confirmed(), p.src.Generation))
	var late, broken string
	for i := range p.sources {
		peer := &p.sources[i]
		if peer.Name == p.src.Name || peer.DeletionTimestamp != nil {
			continue
		}
		limits := p.confinementOf(peer)
		candidates := those(leavers, func(l *leaver) bool { return l.unclaimed() && limits.permits(l.id) == nil })
		if len(candidates) == 0 {
			continue
		}
		seen := p.pollers.peek(peer, p.pruneRequest.at)
		failing := seen.rev != nil && seen.rev.failure != nil
		// One that cannot be read stands in the way only if this very commit may be what broke it.
		related := gitrepo.Identify(peer.Spec.Git.URL) == gitrepo.Identify(p.src.Spec.Git.URL) &&
			failing && (seen.rev.commit != "" || peer.Annotations[annotationInventory] != "")
		switch unreachable := failing && seen.rev.commit == ""; {
		case unreachable && !related:
		case !unreachable && seen.at.Before(p.pruneRequest.at):
			late = peer.Name
		case related:
			broken = peer.Name
		default:
			for _, l := range candidates {
				if seen.rev.has(l.id) {
					l.heir = peer.Name
				}
			}
		}
	}
	switch {
	case !slices.ContainsFunc(leavers, (*leaver).unclaimed):
	case late != "":
		p.fail(failf(fleet.ReasonPruning, "waiting to see whether Source %s takes over what left the folder", late))
		p.passing = true
		return false
	case broken != "" && !p.confirmed() && len(doomedOf(leavers)) > 0:
		p.askConfirmation(leavers, fmt.Sprintf("what left the folder may have moved to Source %s, which is failing", broken))
		return false
	}
	return true
}

// sourcesAreCurrent asks the API server whether the cache knew every Source. The revision that
// drops a resource may also have made the Source that takes it.
func (p *pass) sourcesAreCurrent(ctx context.Context) (bool, error) {
	var live fleet.SourceList
	if err := p.Reader.List(ctx, &live); err != nil {
		return false, fmt.Errorf("list Sources: %w", err)
	}
	current := slices.EqualFunc(live.Items, p.sources, func(a, b fleet.Source) bool { return a.UID == b.UID && a.Generation == b.Generation })
	if !current {
		p.recheck(100 * time.Millisecond)
	}
	return current, nil
}
