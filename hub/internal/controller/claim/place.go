package claim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// place decides which copies there should be, and which of them is the primary.
func (p *pass) place(ctx context.Context) error {
	p.placed = p.rules.Placed() || slices.ContainsFunc(p.copies, func(r *replica) bool { return r.spoke != "" && !r.deleting })
	if p.placed {
		if err := p.decide(ctx); err != nil {
			return err
		}
	} else {
		p.index.setInterest(p.key, noSpokes)
		p.decision = placement.Decision{Desired: 1}
		if p.on("") == nil {
			p.decision.Add = []string{""}
		}
	}
	if err := p.awaitRestore(); err != nil {
		return err
	}
	p.choosePrimary()
	return nil
}

func (p *pass) decide(ctx context.Context) (err error) {
	// The interest goes first, so that no change falls between it and the snapshot.
	if p.rules.NeedsCapacity() {
		p.index.setInterest(p.key, spokeCapacity)
	} else {
		p.index.setInterest(p.key, spokeStates)
	}
	if p.spokes, err = p.fleet.spokes(ctx); err != nil {
		return err
	}
	if r := p.on(""); r != nil && !r.deleting {
		if err := p.assignSpoke(ctx, r); err != nil {
			return err
		}
	}

	request := p.request()
	p.states = map[string]string{}
	request.State = func(spoke string) string {
		held, herr := descendants.Of(ctx, p.read, p.on(spoke).item.Unstructured())
		if herr != nil {
			err = herr
		}
		// What the copy holds can change without a word from its composite.
		p.recheckIn(time.Minute)
		p.states[spoke] = held.State
		return held.State
	}
	decision := placement.Decide(request)
	if err != nil {
		return err
	}
	for spoke, standing := range decision.Standings {
		if standing.Fate == placement.Stranded && placement.Find(p.spokes, spoke) == nil {
			standing.Reason += fmt.Sprintf(" (restore it or, if the spoke is gone for good, delete %s %s)", p.kind.Composite.Kind, p.on(spoke).name)
			decision.Standings[spoke] = standing
		}
	}
	p.decision = decision
	p.recheckIn(decision.Recheck)
	return nil
}

func (p *pass) request() placement.Request {
	q := placement.Request{Claim: xr.Identity(p.claim), Rules: p.rules, Spokes: p.spokes, Recorded: xr.ReadBinding(p.claim).Spokes, Now: p.now}
	named := xr.ResourceRef(p.claim)
	for _, r := range p.copies {
		if r.spoke != "" {
			q.Copies = append(q.Copies, placement.Copy{Spoke: r.spoke, Healthy: r.healthy(), Deleting: r.deleting, Primary: r.name == named, Created: r.created()})
		}
	}
	return q
}

// assignSpoke makes the composite of a claim that gains placement the copy for the spoke that it
// runs on. One that runs nowhere becomes the copy for the first spoke that is chosen.
func (p *pass) assignSpoke(ctx context.Context, r *replica) error {
	held, err := descendants.Of(ctx, p.read, r.item.Unstructured())
	if err != nil {
		return err
	}
	spoke := held.Spoke
	if home := placement.Find(p.spokes, spoke); home == nil || p.on(spoke) != nil || !p.rules.Reaches(home) && !r.is(keys.Ready) {
		if held.Delivered {
			return waitf("%s %s runs on spoke %s, which cannot take its copy", p.kind.Composite.Kind, r.name, spoke)
		}
		chosen := placement.Decide(p.request()).Add
		if len(chosen) == 0 {
			return nil
		}
		spoke = chosen[0]
	}
	r.spoke, r.assigned, r.synced = spoke, true, fingerprint{}
	p.sortCopies()
	return nil
}

func (p *pass) fate(r *replica) placement.Fate {
	if r.deleting {
		return placement.Deleting
	}
	return p.decision.Standings[r.spoke].Fate
}

// choosePrimary keeps the primary for as long as it is of use.
func (p *pass) choosePrimary() {
	var healthy, first *replica
	for _, r := range slices.Backward(p.copies) {
		if fate := p.fate(r); fate == placement.Stays || fate == placement.Anchored {
			if first = r; r.healthy() {
				healthy = r
			}
		}
	}
	current := p.primaryCopy()
	switch {
	case current != nil && !slices.Contains(p.decision.Remove, current.spoke) && (p.fate(current) != placement.Stranded || healthy == nil):
		p.primary = current.name
	case healthy != nil:
		p.primary = healthy.name
	case first != nil:
		p.primary = first.name
	case len(p.decision.Add) > 0:
		p.primary = p.nameOn(p.decision.Add[0])
	default:
		p.primary = xr.ResourceRef(p.claim)
	}
}

// nameOn returns the name for a new copy.
func (p *pass) nameOn(spoke string) string {
	if named := xr.ResourceRef(p.claim); spoke == "" && named != "" {
		return named
	}
	return xr.Name(p.claim, spoke)
}
