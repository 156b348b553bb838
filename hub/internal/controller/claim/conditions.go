package claim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/placement"
)

// kstatus reads this and Stalled, which are present only while they are true.
const conditionReconciling = "Reconciling"

const reasonProgressing = "Progressing"

var ownConditions = []string{keys.Synced, keys.Ready, keys.Healthy, keys.Drifted, fleetv1alpha1.Placed, conditionReconciling, keys.Stalled,
	fleetv1alpha1.Retained, keys.UnsupportedFields}

// conditions sums up the pass and the copies.
func (p *pass) conditions(failure error) []metav1.Condition {
	counted := slices.DeleteFunc(slices.Clone(p.copies), func(r *replica) bool { return r.deleting })
	if active := slices.DeleteFunc(slices.Clone(counted), func(r *replica) bool { return p.fate(r) == placement.Stranded }); len(active) > 0 {
		counted = active
	}
	synced, stalled := p.synced(failure, counted)
	ready, healthy := p.ready(counted), p.healthy(counted)
	conditions := []metav1.Condition{synced, ready, healthy, drifted(counted)}
	unmet := []metav1.Condition{synced, ready, healthy}
	if p.decided && p.placed {
		placed := p.placedCondition()
		conditions = append(conditions, placed)
		if placed.Reason == fleetv1alpha1.ReasonMoving {
			unmet = append(unmet, placed)
		}
	}

	if stalled != "" {
		return append(conditions, status.New(keys.Stalled, metav1.ConditionTrue, stalled, synced.Message))
	}
	for _, c := range unmet {
		if c.Status != metav1.ConditionTrue {
			return append(conditions, status.New(conditionReconciling, metav1.ConditionTrue, reasonProgressing, "see the condition "+c.Type))
		}
	}
	return conditions
}

// synced returns the Synced condition and, if only a person can mend it, the reason for Stalled.
func (p *pass) synced(failure error, counted []*replica) (c metav1.Condition, stalled string) {
	failed := func(message string) metav1.Condition {
		return status.New(keys.Synced, metav1.ConditionFalse, keys.ReasonReconcileError, message)
	}
	halted, _ := errors.AsType[*halt](failure)
	switch {
	case halted == errPaused:
		return status.New(keys.Synced, metav1.ConditionFalse, keys.ReasonReconcilePaused, halted.message), ""
	case halted != nil:
		return failed(halted.message), halted.stalled
	case failure != nil:
		return failed(failure.Error()), ""
	case p.rollout != nil && p.rollout.undone():
		return failed("change " + p.rollout.Change + " was stopped: " + p.rollout.stopped + p.rollout.heldBy()), fleetv1alpha1.ReasonRolloutUndone
	}
	if r, more := first(counted, (*replica).failing); r != nil {
		theirs := r.condition(keys.Synced)
		return status.New(keys.Synced, metav1.ConditionFalse, cmp.Or(theirs.Reason, keys.ReasonReconcileError), r.about(theirs.Message)+more), ""
	}
	if r, more := first(p.copies, func(r *replica) bool { return p.fate(r) == placement.Stranded }); r != nil {
		return failed(p.standing(r) + ", so its copy is neither changed nor removed" + more), ""
	}
	return status.New(keys.Synced, metav1.ConditionTrue, keys.ReasonReconcileSuccess, ""), ""
}

// ready is true once there are as many Ready copies as there should be, so a move does not touch it.
func (p *pass) ready(counted []*replica) metav1.Condition {
	unready := func(r *replica) bool { return !r.is(keys.Ready) }
	desired := len(counted)
	if p.decided {
		desired = p.decision.Desired
	}
	waiting := func(message string) metav1.Condition {
		return status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonWaiting, message)
	}
	r, more := first(counted, unready)
	switch {
	case p.claim.GetDeletionTimestamp() != nil:
		message := ""
		if r, more := first(p.copies, (*replica).reported); r != nil {
			message = r.about(r.trouble()) + more
		}
		return status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonDeleting, message)
	case len(counted)-count(counted, unready) >= max(desired, 1):
		return status.New(keys.Ready, metav1.ConditionTrue, keys.ReasonAvailable, "")
	case p.decision.Shortage != "":
		return waiting(p.decision.Shortage)
	case r != nil && r.failing():
		return waiting(r.about(r.trouble()) + more)
	case r != nil:
		return waiting(r.about(cmp.Or(r.condition(keys.Ready).Message, "the composite is not Ready yet")) + more)
	case slices.ContainsFunc(p.copies, func(r *replica) bool { return r.deleting }):
		return waiting("an earlier composite is still being deleted")
	default:
		return waiting("the composite has not been made yet")
	}
}

func (p *pass) healthy(counted []*replica) metav1.Condition {
	if r, more := first(counted, func(r *replica) bool { return r.condition(keys.Healthy).Status == metav1.ConditionFalse }); r != nil {
		theirs := r.condition(keys.Healthy)
		return status.New(keys.Healthy, metav1.ConditionFalse, cmp.Or(theirs.Reason, keys.ReasonUnavailable), r.about(theirs.Message)+more)
	}
	unknown := func(reason, message string) metav1.Condition {
		return status.New(keys.Healthy, metav1.ConditionUnknown, reason, message)
	}
	if r, more := first(counted, func(r *replica) bool { return !r.healthy() }); r != nil {
		reason := keys.ReasonWaiting
		if theirs := r.condition(keys.Healthy); theirs.Status == metav1.ConditionUnknown {
			reason = cmp.Or(theirs.Reason, reason)
		}
		return unknown(reason, r.about(r.trouble())+more)
	}
	switch {
	case len(counted) == 0:
		return unknown(keys.ReasonWaiting, "the claim has no composite")
	case p.rollout != nil && p.rollout.undone():
		// The copies are Healthy on their last good state, and Synced says that it is not the latest.
	case p.behind(counted):
		return unknown(reasonProgressing, "not every copy has the latest change")
	}
	return status.New(keys.Healthy, metav1.ConditionTrue, cmp.Or(counted[0].condition(keys.Healthy).Reason, keys.ReasonAvailable), "")
}

// behind reports whether the health of the copies would speak for an older generation of the claim.
func (p *pass) behind(counted []*replica) bool {
	if p.decided {
		return slices.ContainsFunc(counted, func(r *replica) bool {
			return r.state().Change != p.target.change && p.rollout == nil || p.rollout != nil && !p.rollout.has(r)
		}) ||
			slices.ContainsFunc(p.decision.Add, func(spoke string) bool { return p.on(spoke) == nil })
	}
	for _, c := range status.Conditions(p.claim) {
		if c.Type == keys.Healthy {
			return c.ObservedGeneration != p.claim.GetGeneration() || c.Reason == reasonProgressing
		}
	}
	return true
}

func drifted(counted []*replica) metav1.Condition {
	for _, want := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionUnknown, "", metav1.ConditionFalse} {
		r, more := first(counted, func(r *replica) bool { return r.condition(keys.Drifted).Status == want })
		if r == nil {
			continue
		}
		c := r.condition(keys.Drifted)
		c.Status, c.Reason = cmp.Or(c.Status, metav1.ConditionUnknown), cmp.Or(c.Reason, keys.ReasonWaiting)
		if c.Message != "" {
			c.Message = r.about(c.Message) + more
		}
		return c
	}
	return status.New(keys.Drifted, metav1.ConditionUnknown, keys.ReasonWaiting, "")
}

// first returns the first copy that matches, and words for how many more do.
func first(copies []*replica, match func(*replica) bool) (r *replica, more string) {
	i := slices.IndexFunc(copies, match)
	if i < 0 {
		return nil, ""
	}
	if others := count(copies[i+1:], match); others > 0 {
		more = fmt.Sprintf(" (and %d more)", others)
	}
	return copies[i], more
}

func count(copies []*replica, match func(*replica) bool) (n int) {
	for _, r := range copies {
		if match(r) {
			n++
		}
	}
	return n
}
