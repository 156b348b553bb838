package rollout

import (
	"maps"
	"slices"
	"time"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/placement"
)

// restoreGrace is how long a restore may take to bring back the resources that belong together.
const restoreGrace = time.Hour

// A plan is what one reconcile writes.
type plan struct {
	environments []*environmentPlan
	// unpinned are the EnvironmentConfigRevisions to delete.
	unpinned []*store.Item
	// recheck is when time alone may change the plan, or zero.
	recheck time.Duration
}

// An environmentPlan is what one Environment's ledger, approvals and status should become.
type environmentPlan struct {
	env       *fleetv1alpha1.Environment
	ledger    revisions.Ledger
	approvals map[string]fleetv1alpha1.Approved
	// health has an entry for each Composition, by name. Status is the same, sorted.
	health map[string]health
	status []fleetv1alpha1.RevisionStatus
	// admitted are the revisions that enter now.
	admitted []fleetv1alpha1.RevisionStatus
	recheck  time.Duration
	// err is set if the ledger cannot be read. Nothing is written then.
	err error
}

// makePlan plans each Environment after its upstream, the one that its spec.rollout.after names.
func makePlan(s snapshot) (p plan) {
	planned := map[string]*environmentPlan{}
	var visit func(env *fleetv1alpha1.Environment) *environmentPlan
	visit = func(env *fleetv1alpha1.Environment) *environmentPlan {
		if planned[env.Name] == nil {
			var upstream *environmentPlan
			if after := s.environments.Named(env.After()); after != nil && s.environments.Cycle(env.Name) == nil {
				upstream = visit(after)
			}
			next := planEnvironment(s, env, upstream)
			planned[env.Name], p.environments, p.recheck = next, append(p.environments, next), pace.Sooner(p.recheck, next.recheck)
		}
		return planned[env.Name]
	}
	for i := range s.environments {
		visit(&s.environments[i])
	}

	// A new EnvironmentConfigRevision stays: it is made before it is pinned, and a restore may bring
	// it back before its copies.
	for _, revision := range s.unpinned {
		if left := revision.CreationTimestamp.Add(restoreGrace).Sub(s.now); left > 0 {
			p.recheck = pace.Sooner(p.recheck, left)
		} else {
			p.unpinned = append(p.unpinned, revision)
		}
	}
	return p
}

// planEnvironment plans one Environment. Upstream may be nil. An Environment without a rollout policy
// runs the newest revisions, and their health is reported only if another Environment comes after it.
func planEnvironment(s snapshot, env *fleetv1alpha1.Environment, upstream *environmentPlan) *environmentPlan {
	p := &environmentPlan{env: env, approvals: env.Approvals(), health: map[string]health{}}
	if env.Spec.Rollout != nil {
		if p.ledger, p.err = revisions.ReadLedger(env); p.err != nil {
			return p
		}
	} else if !slices.ContainsFunc(s.environments, func(e fleetv1alpha1.Environment) bool { return e.After() == env.Name }) {
		return p
	}

	for _, c := range s.compositions {
		var h health
		if uses := s.uses[scope{env.Name, c.name}]; env.Spec.Rollout == nil {
			h = assessRevision(env, c.name, c.newest.Name, uses, s.now)
		} else {
			h = p.promote(c, uses, upstream, s.now)
		}
		p.health[c.name], p.status, p.recheck = h, append(p.status, h.RevisionStatus), pace.Sooner(p.recheck, h.recheck)
	}
	// In a new Environment a missing Composition may be one that a restore has yet to bring back.
	// Forgetting it would let its newest revision in past the gates.
	maps.DeleteFunc(p.ledger, func(name string, _ revisions.Entry) bool {
		_, exists := p.health[name]
		return !exists && len(s.uses[scope{env.Name, name}]) == 0 && s.now.Sub(env.CreationTimestamp.Time) > restoreGrace
	})
	return p
}

// promote brings one Composition's entry in the ledger up to date, and returns the health of the
// revision that is then current.
func (p *environmentPlan) promote(c composition, uses []*use, upstream *environmentPlan, now time.Time) health {
	entry, known := p.ledger[c.name]
	if !known {
		first := firstRevision(c, uses, upstream)
		entry = revisions.Entry{Current: first.Name, Baseline: first.Number}
	}
	h := assessRevision(p.env, c.name, entry.Current, uses, now)
	// An unused revision keeps its entry as it is, since a restore brings claims back after their Environment.
	if h.State != fleetv1alpha1.RevisionUnused {
		entry = entry.WithHealth(h.State == fleetv1alpha1.RevisionUndone, h.rollingOut, now)
	}
	p.ledger[c.name] = entry

	gates := promotion(p.env, c, entry.Current, p.approvals[c.name], upstream, now)
	a := gates.Admit()
	p.recheck = pace.Sooner(p.recheck, pace.Sooner(h.recheck, a.Recheck))
	switch {
	case a.Candidate == "":
	case a.Gate != "":
		h.Candidate, h.WaitingFor, h.Message = a.Candidate, a.Gate, a.Message
		if a.Gate == fleetv1alpha1.GateUpstream && gates.Upstream.Message != "" && gates.Upstream.Candidate == "" {
			h.Message += ": " + gates.Upstream.Message
		}
	default:
		p.ledger[c.name] = entry.Admit(a.Candidate, now)
		// An approval is used only once, or a Composition that went back to the same content would pass on it.
		if p.approvals[c.name].Revision == a.Candidate {
			delete(p.approvals, c.name)
		}
		h = assessRevision(p.env, c.name, a.Candidate, uses, now)
		p.admitted = append(p.admitted, h.RevisionStatus)
	}
	return h
}

// promotion returns what the Environment's gates decide from.
func promotion(env *fleetv1alpha1.Environment, c composition, current string, approved fleetv1alpha1.Approved, upstream *environmentPlan, now time.Time) placement.Promotion {
	gates := placement.Promotion{
		Policy: *env.Spec.Rollout, Current: c.revision(current), Approved: c.revision(approved.Revision), Forced: approved.Force,
		Paused: env.Annotations[fleetv1alpha1.AnnotationRolloutPaused] == "true", Now: now,
	}
	switch {
	case env.After() == "" && c.caughtUp:
		gates.Offered = c.newest
	case upstream != nil:
		theirs := upstream.health[c.name]
		gates.Offered, gates.Upstream = c.revision(theirs.Current), theirs.RevisionStatus
		if theirs.starting && theirs.State == fleetv1alpha1.RevisionHealthy {
			gates.Upstream.State = fleetv1alpha1.RevisionProgressing
		}
	}
	return gates
}

// firstRevision returns the revision that an Environment starts from: the newest that its claims run, or
// else the best that its upstream has, or else the newest.
func firstRevision(c composition, uses []*use, upstream *environmentPlan) placement.Revision {
	var running placement.Revision
	for _, u := range uses {
		if r := c.revision(u.revision); r.Number > running.Number {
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
	if theirs.Good != "" && upstream.health[c.name].State != fleetv1alpha1.RevisionHealthy {
		return c.revision(theirs.Good)
	}
	return c.revision(theirs.Current)
}
