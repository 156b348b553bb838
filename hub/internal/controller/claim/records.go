package claim

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// An action is the purpose of a write to one copy.
type action int

const (
	// maintain leaves the copy's place in a rollout as it is.
	maintain action = iota
	create
	// advance, revert and settle are for the copies in a placement.Step's Advance, Return and Settle.
	advance
	revert
	settle
)

// actions returns the step's actions, by spoke.
func actions(step placement.Step) map[string]action {
	bySpoke := map[string]action{}
	for a, spokes := range map[action][]string{advance: step.Advance, revert: step.Return, settle: step.Settle} {
		for _, spoke := range spokes {
			bySpoke[spoke] = a
		}
	}
	return bySpoke
}

// nextState returns the template and the record that an existing copy gets.
func (r *rollout) nextState(c *composite, record xr.Record, a action) (xr.Template, xr.Record) {
	switch a {
	case advance:
		return r.target.template, r.trialRecord(c, record)
	case revert:
		good := cmp.Or(record.Previous, r.lastGood)
		m, _ := r.memberOn(c.spoke)
		record.Change, record.Since, record.Previous, record.Undone = good.ID(), r.Now, nil, r.undoneRecord()
		record.Undone.WasHealthy, record.Undone.Pins = c.healthy(), c.pins.With(m.previousRefreshed...)
		return *good, record
	case settle:
		settled := xr.Record{Change: record.Change, Fields: record.Fields, Created: record.Created, Previous: record.Previous}
		if record.OnTrial() {
			settled.Change = r.Change
		}
		if !c.healthy() {
			settled.WasDown, settled.FailedOn = record.WasDown, record.FailedOn
		}
		record = settled
	}
	if xr.TemplateID(record.Change) != r.target.id {
		return r.kind.TemplateOf(c.decode(), record.Fields), record // It keeps what it runs until its wave.
	}
	template := r.target.template
	template.Pins, record.Pinned = c.pins, r.target.pinned
	return template, record
}

// trialRecord returns the record of a copy that gets the change now.
func (r *rollout) trialRecord(c *composite, record xr.Record) xr.Record {
	if c.healthy() {
		record.WasDown, record.FailedOn = false, nil
	}
	if !record.OnTrial() {
		record.Previous = c.runningTemplate(r.kind, record.Fields)
		record.WasDown = record.WasDown || r.downAlready(c)
	}
	switch {
	case !record.WasDown && r.history.Latest().Suspect == "":
		record.FailedOn = nil
	case record.FailedOn == nil && record.Previous != nil:
		record.FailedOn = record.Previous.Revisions()
	}
	record.Change, record.Pinned, record.Since, record.Undone = r.Change, r.target.pinned, r.Now, nil
	return record
}

// downAlready reports whether a copy is unhealthy for a reason that no rollout gave it. One that has just
// gone back may only be starting. So may one that has not reported, unless the claim has never been
// Healthy. The health of a paused one is not known.
func (r *rollout) downAlready(c *composite) bool {
	if c.reportsPause || c.record.Undone != nil && r.Now.Sub(c.record.Since) < placement.Deadline(r.Policy) {
		return false
	}
	return c.failing() || c.condition(keys.Healthy).Status == metav1.ConditionFalse || !c.healthy() && !r.Proven
}

func (r *rollout) undoneRecord() *xr.Undone {
	return &xr.Undone{Attempt: r.Attempt, Revision: r.history.Latest().Revision, Message: r.undoReason}
}

// firstState returns the template and the record of a new copy. While a change is under way, the copy
// gets it only on trial. If it cannot be tried now, the copy starts on the last good state.
func (r *rollout) firstState(unreachable bool) (xr.Template, xr.Record) {
	record := xr.Record{Change: r.Change, Pinned: r.target.pinned, Created: r.created}
	if r.lastGood == nil || r.step.Phase == fleetv1alpha1.RolloutComplete || r.step.Phase == fleetv1alpha1.RolloutWaiting {
		return r.target.template, record
	}
	if r.history.Latest().Suspect != "" {
		record.FailedOn = r.lastGood.Revisions()
	}
	switch {
	case r.step.Phase == fleetv1alpha1.RolloutProgressing && !unreachable:
		record.Since, record.Previous = r.Now, r.lastGood
		return r.target.template, record
	case r.undone():
		record.Undone = r.undoneRecord()
	}
	record.Change = r.lastGood.ID()
	return *r.lastGood, record
}
