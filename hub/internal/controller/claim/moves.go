package claim

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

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

// lastGood returns what the claim ran before the change, or nil. It has the earlier answer to each
// question of any copy, so that a new copy gets no part of the change by asking another.
func (p *pass) lastGood(members []member, change string) *xr.Template {
	var tried, earlier *xr.Template
	var untouched *member
	var pins fleetv1alpha1.Pins
	for i, m := range members {
		switch {
		case m.record.OnTrial():
			tried, pins = cmp.Or(tried, m.record.Previous), append(pins, m.formerly...)
		case m.record.Change == change:
			earlier, pins = cmp.Or(earlier, m.record.Previous), append(pins, m.formerly...)
		case m.replica.record != nil && !m.runs(change):
			if pins = append(pins, m.outdated...); untouched == nil || m.record.Undone != nil {
				untouched = &members[i]
			}
		}
	}
	good := cmp.Or(tried, earlier)
	if good == nil && untouched == nil {
		return nil
	} else if good == nil {
		good = p.snapshot(untouched.replica, untouched.record.Fields)
	}
	whole := *good
	whole.Pins = good.Pins.With(pins...)
	return &whole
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
		record = p.onTrial(r, record)
		return &p.target.template, record
	case retreat:
		good := cmp.Or(record.Previous, p.rollout.lastGood)
		record.Change, record.Since, record.Previous = good.ID(), p.now, nil
		record.Undone = p.undoneMark()
		record.Undone.WasHealthy, record.Undone.Pins = r.healthy(), r.pins.With(p.rollout.memberOn(r.spoke).offered...)
		return good, record
	case settle:
		settled := xr.Record{Change: record.Change, Fields: record.Fields, Created: record.Created, Previous: record.Previous}
		if record.OnTrial() {
			settled.Change = p.rollout.Change
		}
		if !r.healthy() {
			settled.WasDown, settled.FailedOn = record.WasDown, record.FailedOn
		}
		record = settled
	}
	if xr.TemplateID(record.Change) != p.target.change {
		return nil, record
	}
	same := p.target.template
	same.Pins, record.Pinned = r.pins, p.target.pinned
	return &same, record
}

// onTrial returns the record of a copy that gets the change now.
func (p *pass) onTrial(r *replica, record xr.Record) xr.Record {
	if r.healthy() {
		record.WasDown, record.FailedOn = false, nil
	}
	if !record.OnTrial() {
		record.Previous = p.snapshot(r, record.Fields)
		record.WasDown = record.WasDown || p.down(r, record)
	}
	switch {
	case !record.WasDown && p.rollout.history.Latest().Suspect == "":
		record.FailedOn = nil
	case record.FailedOn == nil && record.Previous != nil:
		record.FailedOn = record.Previous.Revisions()
	}
	record.Change, record.Pinned, record.Since, record.Undone = p.rollout.Change, p.target.pinned, p.now, nil
	return record
}

// down reports whether a copy has a trouble that no rollout gave it. One that has just gone back may
// only be starting, and so may one that has not reported, unless the claim has never been Healthy. The
// health of a paused one is not known.
func (p *pass) down(r *replica, record xr.Record) bool {
	if r.lastPause.lasts || record.Undone != nil && p.now.Sub(record.Since) < placement.Deadline(p.policy()) {
		return false
	}
	return r.failing() || r.condition(keys.Healthy).Status == metav1.ConditionFalse || !r.healthy() && !p.rollout.Proven
}

func (p *pass) undoneMark() *xr.Undone {
	return &xr.Undone{Attempt: p.rollout.Attempt, Revision: p.rollout.history.Latest().Revision, Message: p.rollout.stopped}
}

// newborn returns what a new copy starts with. It gets no change that is in doubt, unless on trial.
func (p *pass) newborn(spoke string) (*xr.Template, xr.Record) {
	r := p.rollout
	if r == nil {
		return &p.target.template, xr.Record{Change: p.target.change}
	}
	record := xr.Record{Change: r.Change, Pinned: p.target.pinned, Created: p.revisions.Created}
	if r.lastGood == nil || slices.Contains([]fleetv1alpha1.RolloutPhase{fleetv1alpha1.RolloutComplete, fleetv1alpha1.RolloutWaiting}, r.step.Phase) {
		return &p.target.template, record
	}
	if r.history.Latest().Suspect != "" {
		record.FailedOn = r.lastGood.Revisions()
	}
	switch {
	case r.step.Phase == fleetv1alpha1.RolloutProgressing && !p.unreachable(spoke):
		record.Since, record.Previous = p.now, r.lastGood
		return &p.target.template, record
	case r.undone():
		record.Undone = p.undoneMark()
	}
	record.Change = r.lastGood.ID()
	return r.lastGood, record
}
