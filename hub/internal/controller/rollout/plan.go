package rollout

import (
	"maps"
	"slices"
	"time"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/placement"
)

// restoreGrace is how long after an Environment's creation a missing Composition may be one that a
// restore has yet to bring. Forgetting it sooner would let its latest revision in past the gates.
const restoreGrace = time.Hour

// A plan is what one Environment's ledger, approvals and status should become.
type plan struct {
	env       *fleetv1alpha1.Environment
	ledger    revisions.Ledger
	approvals map[string]fleetv1alpha1.Approved
	standings map[string]standing
	revisions []fleetv1alpha1.RevisionStatus
	admitted  []fleetv1alpha1.RevisionStatus
	err       error
	// replaced are the resourceVersions of the Environment that are known to be past.
	replaced []string
}

// plan returns a plan for each Environment, each made after that of the one it follows.
func (w *world) plan() []*plan {
	plans := map[string]*plan{}
	var order []*plan
	var visit func(env *fleetv1alpha1.Environment) *plan
	visit = func(env *fleetv1alpha1.Environment) *plan {
		if plans[env.Name] == nil {
			var upstream *plan
			if after := w.environments.Named(env.After()); after != nil && w.environments.Cycle(env.Name) == nil {
				upstream = visit(after)
			}
			plans[env.Name] = w.planFor(env, upstream)
			order = append(order, plans[env.Name])
		}
		return plans[env.Name]
	}
	for i := range w.environments {
		visit(&w.environments[i])
	}
	return order
}

func (w *world) planFor(env *fleetv1alpha1.Environment, upstream *plan) *plan {
	p := &plan{env: env, approvals: env.Approvals(), standings: map[string]standing{}}
	followed := slices.ContainsFunc(w.environments, func(e fleetv1alpha1.Environment) bool { return e.After() == env.Name })
	if env.Spec.Rollout == nil && !followed {
		return p
	}
	if env.Spec.Rollout != nil {
		if p.ledger, p.err = revisions.Read(env); p.err != nil {
			return p
		}
	}

	for _, c := range w.compositions {
		var s standing
		if env.Spec.Rollout == nil {
			s = w.judge(env, c.name, c.newest.Name)
		} else {
			s = w.promote(p, upstream, c)
		}
		p.standings[c.name], p.revisions = s, append(p.revisions, s.RevisionStatus)
	}
	maps.DeleteFunc(p.ledger, func(name string, _ revisions.Entry) bool {
		_, exists := p.standings[name]
		return !exists && len(w.witnesses[usage{env.Name, name}]) == 0 && w.now.Sub(env.CreationTimestamp.Time) > restoreGrace
	})
	return p
}

// promote brings one Composition's entry in the ledger up to date.
func (w *world) promote(p, upstream *plan, c *composition) standing {
	env := p.env
	entry, known := p.ledger[c.name]
	if !known {
		first := w.baseline(env, upstream, c)
		entry = revisions.Entry{Current: first.Name, Baseline: first.Number}
	}
	s := w.judge(env, c.name, entry.Current)
	// During a restore the claims come after their Environment.
	if s.State != fleetv1alpha1.RevisionUnused {
		entry = entry.Judged(s.State == fleetv1alpha1.RevisionUndone, s.moving, w.now)
	}
	p.ledger[c.name] = entry

	approved := p.approvals[c.name]
	gates := placement.Promotion{
		Policy: *env.Spec.Rollout, Current: c.revision(entry.Current), Approved: c.revision(approved.Revision), Forced: approved.Force,
		Paused: env.Annotations[fleetv1alpha1.AnnotationRolloutPaused] == "true", Now: w.now,
	}
	switch {
	case env.After() == "" && c.caughtUp:
		gates.Offered = c.newest
	case upstream != nil:
		theirs := upstream.standings[c.name]
		gates.Offered, gates.Upstream = c.revision(theirs.Current), theirs.RevisionStatus
		if theirs.unsettled && theirs.State == fleetv1alpha1.RevisionHealthy {
			gates.Upstream.State = fleetv1alpha1.RevisionProgressing
		}
	}
	a := gates.Admit()
	w.recheckIn(a.Recheck)
	switch {
	case a.Candidate == "":
	case a.Gate != "":
		s.Candidate, s.WaitingFor, s.Message = a.Candidate, a.Gate, a.Message
		if a.Gate == fleetv1alpha1.GateUpstream && gates.Upstream.Message != "" && gates.Upstream.Candidate == "" {
			s.Message = a.Message + ": " + gates.Upstream.Message
		}
	default:
		p.ledger[c.name] = entry.Admit(a.Candidate, w.now)
		// An approval is spent once used, or a Composition that went back to the same content would pass on it.
		if approved.Revision == a.Candidate {
			delete(p.approvals, c.name)
		}
		s = w.judge(env, c.name, a.Candidate)
		p.admitted = append(p.admitted, s.RevisionStatus)
	}
	return s
}

// baseline is the revision that an Environment starts from: the newest that its claims run, or else
// the best that the one before it has, or else the newest.
func (w *world) baseline(env *fleetv1alpha1.Environment, upstream *plan, c *composition) placement.Revision {
	var running placement.Revision
	for _, witness := range w.witnesses[usage{env.Name, c.name}] {
		if r := c.revision(witness.revision); r.Number > running.Number {
			running = r
		}
	}
	if running.Name != "" {
		return running
	}
	if upstream == nil || upstream.ledger[c.name].Current == "" {
		return c.newest
	}
	theirs := upstream.ledger[c.name]
	if theirs.Good != "" && upstream.standings[c.name].State != fleetv1alpha1.RevisionHealthy {
		return c.revision(theirs.Good)
	}
	return c.revision(theirs.Current)
}
