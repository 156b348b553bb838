package claim

import (
	"cmp"
	"context"
	"slices"
	"time"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// stateRecheck is how often a copy that has a reason to leave is searched for state again. Its
// resources can change without an event from its composite.
const stateRecheck = time.Minute

// A plan is what a claim's copies should become.
type plan struct {
	// env is nil for a claim that is in no Environment.
	env       *fleetv1alpha1.Environment
	target    target
	placement placementPlan
	// rollout is nil without a rollout policy.
	rollout *rollout
	// complete is false if the claim is paused or being deleted, or planning stopped at an error. The
	// fields above then hold what was decided before that.
	complete bool
}

func (p *plan) environmentName() string {
	if p.env == nil {
		return ""
	}
	return p.env.Name
}

func (p *plan) hasRolloutPolicy() bool { return p.env != nil && p.env.Spec.Rollout != nil }

// recheck returns when time alone may change the plan, or zero.
func (p *plan) recheck() time.Duration {
	if p.rollout == nil {
		return p.placement.Recheck
	}
	return pace.Sooner(p.placement.Recheck, p.rollout.step.Recheck)
}

// makePlan takes the decisions in order, and reads between them, because each says what the next needs.
// It writes nothing to the hub. Beside an error it returns what was decided until then, for the status.
func makePlan(ctx context.Context, o *observer, s *snapshot) (p plan, err error) {
	if err := o.addUnboundComposite(ctx, s); err != nil {
		return p, err
	}
	environments, err := o.fleet.environments(ctx)
	if err != nil {
		return p, err
	}
	if p.env, err = findEnvironment(environments, s); err != nil {
		return p, err
	}
	rules, err := placementRules(environments, s.kind, s.claim, o.xrd.Name)
	if err != nil {
		return p, err
	}
	var gates *revisions.Gates
	if p.target, gates, err = planTarget(ctx, o, s, p.env); err != nil {
		return p, err
	}
	if p.placement, err = planPlacement(ctx, o, s, rules); err != nil {
		return p, err
	}
	if err := waitForRestore(s, &p.placement); err != nil {
		return p, err
	}
	s.copies.primaryKey = choosePrimary(s.claim, s.copies, &p.placement)
	if gates != nil {
		claim := s.key()
		pins := &pinReader{gates: *gates, configs: revisions.Configs{Resources: o.configs}, beforeConfigRead: func() {
			o.index.with(claim, func(e *entry) { e.readsConfigs = true })
		}}
		if p.rollout, err = planRollout(ctx, pins, s, &p); err != nil {
			return p, err
		}
	}
	p.complete = true
	return p, nil
}

// planTarget decides what the copies should run. Under a rollout policy it also returns the gates
// that the revision was chosen by, which the revisions of nested composites must pass too.
func planTarget(ctx context.Context, o *observer, s *snapshot, env *fleetv1alpha1.Environment) (target, *revisions.Gates, error) {
	template, err := s.kind.SharedTemplate(s.claim, env)
	if err != nil {
		return target{}, nil, err
	}
	compositions, err := o.compositions(ctx, s.claim)
	if err != nil {
		return target{}, nil, err
	}
	gated, primary := env != nil && env.Spec.Rollout != nil, s.copies.primary()
	composition, err := chooseComposition(o.xrd, s.claim, primary, compositions, gated)
	if err != nil {
		return target{}, nil, err
	}
	q := revisionRequest{composition: composition, manual: s.kind.Manual(s.claim), named: template.Revision(), selector: xr.RevisionSelector(s.claim)}
	if primary != nil && primary.composition == composition {
		q.running = primary.revision
	}
	if !gated {
		t := ungatedTarget(template, q)
		if composition != "" && t.revision == "" && primary == nil {
			// The first composite would choose this one itself, at the cost of another write.
			current, err := revisions.Current(ctx, o.cache, composition, q.selector)
			if current == nil {
				return t, nil, err
			}
			t.revision = current.Name
		}
		return t, nil, nil
	}

	gates := &revisions.Gates{Cache: o.cache, Policy: env.Spec.Rollout, Created: s.now.UTC()}
	if len(s.copies.list) > 0 {
		gates.Created = s.copies.list[0].record.Created
	}
	if gates.Ledger, err = revisions.ReadLedger(env); err != nil {
		return target{}, nil, err
	}
	offer, err := o.offer(ctx, *gates, q)
	if err != nil {
		return target{}, nil, err
	}
	t, err := gatedTarget(template, q, offer, env.Name)
	return t, gates, err
}

// planPlacement decides which spokes have a copy.
func planPlacement(ctx context.Context, o *observer, s *snapshot, rules placement.Rules) (placementPlan, error) {
	// A claim that has lost its placement still counts as placed, since its copies stay on their spokes.
	onSpokes := slices.ContainsFunc(s.copies.list, func(c *composite) bool { return c.spoke != "" && !c.deleting })
	p := placementPlan{rules: rules, placed: rules.Placed() || onSpokes}
	var err error
	if p.spokes, err = o.spokes(ctx, s.key(), p.placed, &rules); err != nil {
		return p, err
	}
	if !p.placed {
		p.Desired = 1
		if s.copies.on("") == nil {
			p.Add = []string{""}
		}
		return p, nil
	}
	if c := s.copies.on(""); c != nil && !c.deleting {
		below, err := descendants.Of(ctx, o.read, c.decode())
		if err != nil {
			return p, err
		}
		spoke, err := spokeForUnplaced(s, &p, c, below)
		if err != nil {
			return p, err
		} else if spoke != "" {
			c.spoke, c.spokePending, c.matches = spoke, true, fingerprint{}
			s.copies.put(c)
		}
	}

	// Only a copy with a reason to leave is searched for state, so placement asks as it goes.
	p.states = map[string]string{}
	request := p.request(s)
	request.State = func(spoke string) string {
		below, readErr := descendants.Of(ctx, o.read, s.copies.on(spoke).decode())
		err = cmp.Or(readErr, err)
		p.states[spoke] = below.State
		return below.State
	}
	decision := placement.Decide(request)
	if err != nil {
		return p, err
	}
	if p.Decision = decision; len(p.states) > 0 {
		p.Recheck = pace.Sooner(p.Recheck, stateRecheck)
	}
	p.adviseOnLostSpokes(s.kind, s.copies)
	return p, nil
}

// planRollout decides which change the copies are moving to, and which of them move now.
func planRollout(ctx context.Context, pins *pinReader, s *snapshot, p *plan) (*rollout, error) {
	members, err := pins.members(ctx, filter(s.copies.list, p.placement.changeable))
	if err != nil {
		return nil, err
	}
	annotations := s.claim.GetAnnotations()
	paused := annotations[fleetv1alpha1.AnnotationRolloutPaused] == "true" || p.env.Annotations[fleetv1alpha1.AnnotationRolloutPaused] == "true"
	r := &rollout{
		Rollout: placement.Rollout{Policy: p.env.Spec.Rollout, Paused: paused, Now: s.now},
		kind:    s.kind, target: p.target, members: members, history: xr.ReadHistory(s.claim),
		created: pins.gates.Created, undoRequest: annotations[fleetv1alpha1.AnnotationUndo],
	}
	if undone := r.history.Latest().ID; undone != "" && undone == r.undoRequest {
		base, err := pins.baseline(ctx, lastGoodTemplate(s.kind, members, undone))
		if err != nil {
			return nil, err
		}
		r.withdrawn = findWithdrawn(s.kind, &r.history, members, base, p.target)
	}
	begin := func() error {
		base, err := pins.baseline(ctx, lastGoodTemplate(s.kind, members, r.Change))
		if err == nil {
			differences := base.differences(s.kind, p.target.template)
			r.beginChange(differences, pins.edited(ctx, differences, s.claim, p.env, p.target.revision))
		}
		return err
	}

	var isNew bool
	if r.Change, isNew = r.identifyChange(xr.Attempt(r.history.Latest().ID, s.claim, p.env)); isNew {
		if err := begin(); err != nil {
			return nil, err
		}
	}
	r.decideStep(xr.Attempt(r.Change, s.claim, p.env), s.copies, &p.placement)
	if retried := !r.undone() && r.history.Latest().Outcome == xr.OutcomeUndone; retried {
		if err := begin(); err != nil {
			return nil, err
		}
	}
	r.recordOutcome(len(p.placement.Add) > 0)
	return r, nil
}
