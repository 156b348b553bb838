package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A rollout is a change on its way through a claim's copies. It is worked out anew in each reconcile,
// from the copies' records and the claim's history. A copy is "on trial" from when it gets a change
// until that is complete or undone, and its "last good state" is what an undo takes it back to.
type rollout struct {
	placement.Rollout
	kind   xr.Kind
	target target
	// members are the same copies as Members.
	members []member
	history xr.History
	// created is when the claim got its first copy.
	created time.Time
	// undoRequest is the change that a person has asked to undo, or "".
	undoRequest string
	// withdrawn is what a person has undone, and the claim or its inputs still ask for.
	withdrawn []xr.Difference

	step placement.Step
	// lastGood is what the claim ran before the change, or nil if no copy knows.
	lastGood *xr.Template
	// undoReason says why the change is undone, and undoBegun whether an earlier reconcile began that.
	undoReason string
	undoBegun  bool
}

// A member is a copy that takes part in a rollout.
type member struct {
	*composite
	// outdated are its Pins for which there are new revisions. The next two are the same for the Pins of
	// its last good state, and for those of the change that it went back from.
	outdated, previousOutdated, undoneOutdated fleetv1alpha1.Pins
	// previousRefreshed are all the Pins of its last good state, with the latest revisions.
	previousRefreshed fleetv1alpha1.Pins
}

// runs reports whether the change has nothing new for the copy. An edit to an EnvironmentConfig may
// concern only some copies.
func (m member) runs(change string) bool {
	return xr.TemplateID(m.record.Change) == xr.TemplateID(change) && len(m.outdated) == 0
}

// decideStep decides which copies move now. Change must be set, and attempt identifies this try at it.
func (r *rollout) decideStep(attempt string, copies *copySet, p *placementPlan) {
	r.Attempt, r.Proven, r.lastGood = attempt, r.history.Proven, lastGoodTemplate(r.kind, r.members, r.Change)
	// With nothing to go back to, a request to undo would only misreport the state.
	r.Undo = r.undoRequest == r.Change && r.lastGood != nil
	anyFailing := slices.ContainsFunc(copies.list, failsVisibly)
	for _, m := range r.members {
		next := placement.Member{
			Spoke: m.spoke, Change: m.record.Change, Healthy: m.healthy(), WasDown: m.record.WasDown,
			Absent: m.paused || p.unreachable(m.spoke), Since: deadlineStart(m.composite, anyFailing, r.Now),
			CanReturn: (m.record.Previous != nil || r.lastGood != nil) && (m.record.Change == r.Change || m.record.OnTrial()),
		}
		if m.runs(r.Change) {
			next.Change = r.Change
		}
		if undone := m.record.Undone; undone != nil {
			if next.Undone, next.WasHealthy = undone.Attempt, undone.WasHealthy; undone.Attempt == attempt {
				r.undoReason, r.undoBegun = undone.Message, true
			}
		}
		r.Members = append(r.Members, next)
	}

	switch r.step = r.Next(); {
	case r.step.Overdue != nil:
		late := copies.on(r.step.Overdue.Spoke)
		r.undoReason = claimtree.Clip(fmt.Sprintf("not Healthy within %s: %s", placement.Deadline(r.Policy), late.withSpoke(late.whyUnhealthy())), maxDetail)
	case r.Undo && !r.undoBegun:
		r.undoReason = "undone on request"
	}
}

// failsVisibly reports whether a copy is on trial and not Healthy. The health of a paused one is not known.
func failsVisibly(c *composite) bool {
	return !c.paused && !c.reportsPause && c.record.OnTrial() && !c.healthy()
}

// deadlineStart returns the time from which a copy's deadline counts, or zero if it has none. A paused
// copy cannot show its health, so its time starts again when the pause ends. But the latest start
// counts for a whole wave, so a pause gains no time while any other copy is seen to fail.
func deadlineStart(c *composite, anyFailing bool, now time.Time) time.Time {
	switch since := c.record.Since; {
	case since.IsZero():
		return since
	case (c.paused || c.reportsPause) && !anyFailing:
		return now
	case c.resumed.After(since):
		return c.resumed
	default:
		return since
	}
}

// lastGoodTemplate returns what the claim ran before the change, or nil. It holds the earlier revisions
// of every copy's Pins, so that a new copy gets no part of the change through a lookup of its own.
func lastGoodTemplate(kind xr.Kind, members []member, change string) *xr.Template {
	var beforeTrial, beforeChange *xr.Template
	var unchanged *composite
	var pins fleetv1alpha1.Pins
	for _, m := range members {
		switch {
		case m.record.OnTrial():
			beforeTrial, pins = cmp.Or(beforeTrial, m.record.Previous), append(pins, m.previousOutdated...)
		case m.record.Change == change:
			beforeChange, pins = cmp.Or(beforeChange, m.record.Previous), append(pins, m.previousOutdated...)
		case m.adopted && !m.runs(change):
			if pins = append(pins, m.outdated...); unchanged == nil || m.record.Undone != nil {
				unchanged = m.composite
			}
		}
	}
	good := cmp.Or(beforeTrial, beforeChange)
	if good == nil && unchanged == nil {
		return nil
	} else if good == nil {
		good = unchanged.runningTemplate(kind, unchanged.record.Fields)
	}
	withPins := *good
	withPins.Pins = good.Pins.With(pins...)
	return &withPins
}

// undone reports whether the change is, or is being, undone. The rollout may be nil.
func (r *rollout) undone() bool {
	return r != nil && (r.step.Phase == fleetv1alpha1.RolloutUndoing || r.step.Phase == fleetv1alpha1.RolloutUndone)
}

// memberOn returns the member on the spoke, as it was before this reconcile wrote to it.
func (r *rollout) memberOn(spoke string) (member, bool) {
	i, found := slices.BinarySearchFunc(r.members, spoke, func(m member, spoke string) int { return strings.Compare(m.spoke, spoke) })
	if !found {
		return member{}, false
	}
	return r.members[i], true
}

// reached reports whether a copy has the change, after this reconcile's writes.
func (r *rollout) reached(c *composite) bool {
	before, found := r.memberOn(c.spoke)
	return c.record.Change == r.Change || found && c.record.Change == before.record.Change && before.runs(r.Change)
}

// stillDown returns the spokes whose copies are not Healthy, and were not before the change either.
func (r *rollout) stillDown() []string {
	return r.Spokes(func(m *placement.Member) bool { return m.WasDown && !m.Healthy })
}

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
