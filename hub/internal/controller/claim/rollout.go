package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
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

func newRollout(s *snapshot, env *fleetv1alpha1.Environment, t target, members []member) *rollout {
	annotations := s.claim.GetAnnotations()
	paused := annotations[fleetv1alpha1.AnnotationRolloutPaused] == "true" || env.Annotations[fleetv1alpha1.AnnotationRolloutPaused] == "true"
	return &rollout{
		Rollout: placement.Rollout{Policy: env.Spec.Rollout, Paused: paused, Now: s.now},
		kind:    s.kind, target: t, members: members, history: xr.ReadHistory(s.claim), undoRequest: annotations[fleetv1alpha1.AnnotationUndo],
	}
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
