package claim

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A placementPlan is a placement decision, with what it was made from.
type placementPlan struct {
	placement.Decision
	// placed is false for a claim with a single composite, whose spoke is "".
	placed bool
	rules  placement.Rules
	spokes []placement.Spoke
	// states holds, by spoke, what placement was told that a move would destroy.
	states map[string]string
}

func placementRules(all fleetv1alpha1.Environments, kind xr.Kind, claim *unstructured.Unstructured, xrdName string) (rules placement.Rules, _ error) {
	own, err := kind.Placement(claim)
	if err == nil {
		rules, err = placement.RulesFor(all, claim.GetNamespace(), own)
	}
	switch {
	case err != nil:
		return rules, blocked.Stalledf(reasonInvalidPlacement, "%w", err)
	case rules.Placed() && kind.AuthorsSpec("fleet"):
		return rules, blocked.Stalledf(reasonInvalidPlacement, "XRD %s has a spec.fleet of its own, so its claims cannot be placed", xrdName)
	}
	return rules, nil
}

// request returns the question for package placement, without its State.
func (p *placementPlan) request(s *snapshot) placement.Request {
	q := placement.Request{Claim: xr.Identity(s.claim), Rules: p.rules, Spokes: p.spokes, Recorded: xr.ReadBinding(s.claim).Spokes, Now: s.now}
	named := compositeKey(xr.ResourceRef(s.claim))
	for _, c := range s.copies.list {
		if c.spoke != "" {
			q.Copies = append(q.Copies, placement.Copy{Spoke: c.spoke, Healthy: c.healthy(), Deleting: c.deleting, Primary: c.key == named, Created: c.created})
		}
	}
	return q
}

// spokeForUnplaced returns the spoke for the composite of a claim that gains placement: the one that
// it runs on or, if it runs nowhere, the first that placement chooses. That is "" while there is none.
func spokeForUnplaced(s *snapshot, p *placementPlan, c *composite, below descendants.Summary) (string, error) {
	if home := placement.Find(p.spokes, below.Spoke); home != nil && s.copies.on(below.Spoke) == nil && (p.rules.Reaches(home) || c.ready()) {
		return below.Spoke, nil
	}
	if below.Delivered {
		return "", blocked.Waitingf("%s %s runs on spoke %s, which cannot take its copy", s.kind.Composite.Kind, c.key.Name, below.Spoke)
	}
	return cmp.Or(placement.Decide(p.request(s)).Add...), nil
}

// adviseOnLostSpokes adds what a person can do to the reason of each copy whose ProviderConfig is gone.
func (p *placementPlan) adviseOnLostSpokes(kind xr.Kind, copies *copySet) {
	for spoke, standing := range p.Standings {
		if standing.Fate == placement.Stranded && placement.Find(p.spokes, spoke) == nil {
			standing.Reason += fmt.Sprintf(" (restore it or, if the spoke is gone for good, delete %s %s)", kind.Composite.Kind, copies.on(spoke).key.Name)
			p.Standings[spoke] = standing
		}
	}
}

func (p *placementPlan) fate(c *composite) placement.Fate {
	if c.deleting {
		return placement.Deleting
	}
	return p.Standings[c.spoke].Fate
}

// hasFate returns a test for the copies with one of the fates.
func (p *placementPlan) hasFate(fates ...placement.Fate) func(*composite) bool {
	return func(c *composite) bool { return slices.Contains(fates, p.fate(c)) }
}

// reason says why the copy does not simply stay.
func (p *placementPlan) reason(c *composite) string {
	return "spoke " + c.spoke + " " + p.Standings[c.spoke].Reason
}

// changeable reports whether the copy gets changes. A stranded one is left as it is.
func (p *placementPlan) changeable(c *composite) bool {
	fate := p.fate(c)
	return fate != placement.Deleting && fate != placement.Stranded && !slices.Contains(p.Remove, c.spoke)
}

func (p *placementPlan) unreachable(spoke string) bool {
	s := placement.Find(p.spokes, spoke)
	return s != nil && s.Reach == placement.Unreachable
}

// spoke returns what a Composition may know of the spoke.
func (p *placementPlan) spoke(name string) xr.Spoke {
	if s := placement.Find(p.spokes, name); s != nil {
		return xr.Spoke{Name: name, Labels: s.Labels}
	}
	return xr.Spoke{}
}

// chosenSpokes returns the spokes to record on the claim. Only a placement with a count makes choices
// that could not be made again from the spokes alone.
func (p *placementPlan) chosenSpokes(copies *copySet) []string {
	if !p.rules.Counted() {
		return nil
	}
	spokes := slices.Clone(p.Add)
	for _, c := range filter(copies.list, p.hasFate(placement.Stays, placement.Anchored)) {
		if c.spoke != "" {
			spokes = append(spokes, c.spoke)
		}
	}
	slices.Sort(spokes)
	return spokes
}

// choosePrimary keeps the primary until it is removed, or is stranded while another copy is Healthy.
// It then prefers a Healthy copy that stays, any that stays, and one that is about to be made.
func choosePrimary(claim *unstructured.Unstructured, copies *copySet, p *placementPlan) types.NamespacedName {
	staying := filter(copies.list, p.hasFate(placement.Stays, placement.Anchored))
	healthy, current := slices.IndexFunc(staying, (*composite).healthy), copies.primary()
	switch {
	case current != nil && !slices.Contains(p.Remove, current.spoke) && (p.fate(current) != placement.Stranded || healthy < 0):
		return current.key
	case len(staying) > 0:
		return staying[max(healthy, 0)].key
	case len(p.Add) > 0:
		return compositeKey(xr.CopyName(claim, p.Add[0]))
	default:
		return copies.primaryKey
	}
}
