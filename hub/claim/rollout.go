package claim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/promotion"
	"github.com/axle-hub/axle/internal/claimtree"
	"github.com/axle-hub/axle/internal/xr"
	"github.com/axle-hub/axle/placement"
)

// rollout is a claim's rollout in one pass. Its lasting state is in the records of the copies.
type rollout struct {
	placement.Rollout
	step placement.Step
	// stopped says why the change is, or is being, undone.
	stopped string
	// announced is whether an earlier pass has begun to undo it.
	announced bool
	// lastGood is what the claim ran before the change, if any copy still knows.
	lastGood *xr.Template
}

func (r *rollout) undone() bool {
	return r.step.Phase == fleetv1alpha1.RolloutUndoing || r.step.Phase == fleetv1alpha1.RolloutUndone
}

func (p *pass) planRollout(context.Context) error {
	p.decided = true
	if p.policy() == nil {
		return nil
	}
	own, shared := p.claim.GetAnnotations(), p.env.Annotations
	r := &rollout{Rollout: placement.Rollout{
		Policy: p.policy(), Change: p.target.change, Now: p.now,
		Attempt: xr.Attempt(p.target.change, p.claim, p.env),
		Paused:  own[fleetv1alpha1.AnnotationRolloutPaused] == "true" || shared[fleetv1alpha1.AnnotationRolloutPaused] == "true",
		Undo:    own[fleetv1alpha1.AnnotationUndo] == p.target.change,
	}}
	members := slices.DeleteFunc(slices.Clone(p.copies), func(c *replica) bool { return !p.changeable(c) })
	r.lastGood = p.lastGood(members)
	for _, c := range members {
		record := c.state()
		m := placement.Member{
			Spoke: c.spoke, Change: record.Change, Healthy: c.healthy(), Absent: c.paused || p.unreachable(c.spoke),
			Since: record.Since, CanReturn: record.Previous != nil || r.lastGood != nil,
		}
		if record.Undone != nil {
			m.Undone, m.WasHealthy = record.Undone.Attempt, record.Undone.WasHealthy
			if m.Undone == r.Attempt {
				r.stopped, r.announced = record.Undone.Message, true
			}
		}
		r.Members = append(r.Members, m)
	}
	// With nothing to go back to, a request to undo would only misreport the state.
	r.Undo = r.Undo && r.lastGood != nil

	r.step = r.Next()
	switch {
	case r.step.Overdue != nil:
		late := p.on(r.step.Overdue.Spoke)
		r.stopped = claimtree.Clip(fmt.Sprintf("not Healthy within %s: %s", placement.Deadline(r.Policy), late.about(late.trouble())), maxDetail)
	case r.Undo && !r.announced:
		r.stopped = "undone on request"
	case len(members) == 0 && p.target.instead != "":
		good := p.kind.Held(p.kind.Copy(p.claim, p.target.template, xr.Spoke{}), p.target.template.Fields())
		good.Pin(p.target.instead)
		r.lastGood, r.step.Phase = &good, fleetv1alpha1.RolloutUndone
		r.stopped = fmt.Sprintf("revision %s was undone in Environment %s", p.target.revision, p.env.Name)
	}
	p.rollout = r
	p.recheckIn(r.step.Recheck)
	return nil
}

// changeable reports whether the copy gets changes. A stranded one is left as it is.
func (p *pass) changeable(r *replica) bool {
	fate := p.fate(r)
	return fate != placement.Deleting && fate != placement.Stranded && !slices.Contains(p.decision.Remove, r.spoke)
}

func (p *pass) unreachable(spoke string) bool {
	s := placement.Find(p.spokes, spoke)
	return s != nil && s.Reach == placement.Unreachable
}

func (p *pass) lastGood(members []*replica) *xr.Template {
	var earlier *xr.Template
	var untouched *replica
	for _, r := range members {
		switch record := r.state(); {
		case record.OnTrial():
			return record.Previous
		case record.Change == p.target.change:
			earlier = cmp.Or(earlier, record.Previous)
		case r.record != nil && (untouched == nil || record.Undone != nil):
			untouched = r
		}
	}
	if earlier != nil || untouched == nil {
		return earlier
	}
	return p.snapshot(untouched, untouched.record.Fields)
}

// snapshot returns what the copy runs, on the revision that it runs.
func (p *pass) snapshot(r *replica, fields xr.Fields) *xr.Template {
	held := p.kind.Held(r.item.Unstructured(), fields)
	if r.revision != "" {
		held.Pin(r.revision)
	}
	return &held
}

// rolled returns what the rollout's step makes of a copy. A nil template keeps what the copy runs.
func (p *pass) rolled(r *replica, record xr.Record, step move) (*xr.Template, xr.Record) {
	switch step {
	case advance:
		if !record.OnTrial() {
			record.Previous = p.snapshot(r, record.Fields)
		}
		record.Change, record.Pinned, record.Since, record.Undone = p.target.change, p.target.pinned, p.now, nil
		return &p.target.template, record
	case retreat:
		good := cmp.Or(record.Previous, p.rollout.lastGood)
		record.Change, record.Since, record.Previous = good.ID(), p.now, nil
		record.Undone = p.undoneMark(r.healthy())
		return good, record
	case settle:
		record = xr.Record{Change: record.Change, Fields: record.Fields, Previous: record.Previous}
	}
	if record.Change != p.target.change {
		return nil, record
	}
	record.Pinned = p.target.pinned
	return &p.target.template, record
}

func (p *pass) undoneMark(wasHealthy bool) *xr.Undone {
	return &xr.Undone{Attempt: p.rollout.Attempt, Revision: p.target.revision, Message: p.rollout.stopped, WasHealthy: wasHealthy}
}

// newborn returns what a new copy starts with. It gets no change that is in doubt, unless on trial.
func (p *pass) newborn(spoke string) (*xr.Template, xr.Record) {
	r, record := p.rollout, xr.Record{Change: p.target.change, Pinned: p.target.pinned}
	switch {
	case r == nil || r.lastGood == nil || r.step.Phase == fleetv1alpha1.RolloutComplete || r.step.Phase == fleetv1alpha1.RolloutWaiting:
		return &p.target.template, record
	case r.step.Phase == fleetv1alpha1.RolloutProgressing && !p.unreachable(spoke):
		record.Since, record.Previous = p.now, r.lastGood
		return &p.target.template, record
	case r.undone():
		record.Undone = p.undoneMark(false)
	}
	record.Change = r.lastGood.ID()
	return r.lastGood, record
}

// move is what a rollout does to one copy in one pass.
type move int

const (
	hold move = iota
	advance
	retreat
	settle
)

func (r *rollout) moves() map[string]move {
	moves := map[string]move{}
	for step, spokes := range map[move][]string{advance: r.step.Advance, retreat: r.step.Return, settle: r.step.Settle} {
		for _, spoke := range spokes {
			moves[spoke] = step
		}
	}
	return moves
}

// announce records a step that has been written.
func (p *pass) announce(written map[move][]string) {
	r := p.rollout
	if spokes := written[advance]; len(spokes) > 0 {
		promotion.Wave.Count(p.env.Name, 1)
		p.event(corev1.EventTypeNormal, "WaveStarted", "change %s goes to %s", r.Change, listSpokes(spokes))
	}
	if len(written[retreat]) > 0 && !r.announced {
		promotion.Undone.Count(p.env.Name, 1)
		p.event(corev1.EventTypeWarning, fleetv1alpha1.ReasonRolloutUndone, "change %s is being undone: %s", r.Change, r.stopped)
	}
	tried := slices.ContainsFunc(r.Members, func(m placement.Member) bool { return !m.Since.IsZero() && m.Undone == "" })
	if n := len(written[settle]); n > 0 && n == len(r.step.Settle) && tried && r.step.Phase == fleetv1alpha1.RolloutComplete {
		promotion.Completed.Count(p.env.Name, 1)
		p.event(corev1.EventTypeNormal, "RolloutComplete", "change %s, with revision %s, is Healthy on every copy", r.Change, p.target.revision)
	}
}

func listSpokes(spokes []string) string {
	const shown = 5
	switch {
	case len(spokes) == 1 && spokes[0] == "":
		return "the composite"
	case len(spokes) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(spokes[:shown], ", "), len(spokes)-shown)
	default:
		return strings.Join(spokes, ", ")
	}
}
