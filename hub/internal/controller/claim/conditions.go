package claim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/placement"
)

// reasonProgressing is that of Reconciling. kstatus reads that and Stalled, which are present only while they are true.
const reasonProgressing = "Progressing"

// Reasons of the condition Stalled.
const (
	reasonFenced           = "Fenced"
	reasonForeignComposite = "ForeignComposite"
	reasonInvalidPlacement = "InvalidPlacement"
	reasonNotPromoted      = "RevisionNotPromoted"
	reasonTooLarge         = "TooLarge"
)

var (
	// optionalConditions are removed from a claim when they do not apply.
	optionalConditions = []string{keys.Reconciling, keys.Stalled, fleetv1alpha1.Placed, fleetv1alpha1.Retained, keys.UnsupportedFields}
	// ownConditions are those that only this controller may set on a claim.
	ownConditions = append([]string{keys.Synced, keys.Ready, keys.Healthy, keys.Drifted}, optionalConditions...)
)

// claimConditions sums up the copies, and the failure that stopped the reconcile, if any.
func claimConditions(s *snapshot, p *plan, failure error) []metav1.Condition {
	// Stranded copies count only for a claim that has no other.
	counted := filter(s.copies.list, p.placement.hasFate(placement.Stays, placement.Leaves, placement.Anchored))
	if len(counted) == 0 {
		counted = filter(s.copies.list, p.placement.hasFate(placement.Stranded))
	}
	synced, stalledReason := syncedCondition(p, s.copies.list, counted, failure)
	ready := readyCondition(p, s.copies.list, counted, s.claim.GetDeletionTimestamp() != nil)
	// After an undo the copies are Healthy on their last good state, and Synced says that it is not the latest.
	healthy := healthyCondition(counted, !p.rollout.undone() && lacksLatestChange(s, p, counted))
	conditions := []metav1.Condition{synced, ready, healthy, driftedCondition(counted)}
	awaited := []metav1.Condition{synced, ready, healthy}
	if p.complete && p.placement.placed {
		placed := placedCondition(&p.placement, s.copies.list)
		if conditions = append(conditions, placed); placed.Reason == fleetv1alpha1.ReasonMoving {
			awaited = append(awaited, placed)
		}
	}

	if stalledReason != "" {
		return append(conditions, status.New(keys.Stalled, metav1.ConditionTrue, stalledReason, synced.Message))
	}
	if i := slices.IndexFunc(awaited, func(c metav1.Condition) bool { return c.Status != metav1.ConditionTrue }); i >= 0 {
		return append(conditions, status.New(keys.Reconciling, metav1.ConditionTrue, reasonProgressing, "see the condition "+awaited[i].Type))
	}
	return conditions
}

// syncedCondition also returns the reason for Stalled, if only a person can help.
func syncedCondition(p *plan, all, counted []*composite, failure error) (_ metav1.Condition, stalledReason string) {
	failed := func(reason, message string) metav1.Condition {
		return status.New(keys.Synced, metav1.ConditionFalse, cmp.Or(reason, keys.ReasonReconcileError), message)
	}
	switch r := p.rollout; {
	case errors.Is(failure, errPaused):
		return failed(errPaused.Reason, failure.Error()), ""
	case blocked.IsStalled(failure):
		return failed("", failure.Error()), blocked.As(failure).Reason
	case failure != nil:
		return failed("", failure.Error()), ""
	case r.undone():
		return failed("", "change "+r.Change+" was stopped: "+r.undoReason+describeWithdrawn(r.withdrawn)), fleetv1alpha1.ReasonRolloutUndone
	}
	if c, more := first(counted, (*composite).failing); c != nil {
		theirs := c.condition(keys.Synced)
		return failed(theirs.Reason, c.withSpoke(theirs.Message)+more), ""
	}
	if c, more := first(all, p.placement.hasFate(placement.Stranded)); c != nil {
		return failed("", p.placement.reason(c)+", so its copy is neither changed nor removed"+more), ""
	}
	return status.New(keys.Synced, metav1.ConditionTrue, keys.ReasonReconcileSuccess, ""), ""
}

// readyCondition is true once there are as many Ready copies as there should be, so a move does not affect it.
func readyCondition(p *plan, all, counted []*composite, claimDeleted bool) metav1.Condition {
	if claimDeleted {
		message := ""
		if c, more := first(all, (*composite).reported); c != nil {
			message = c.withSpoke(c.whyUnhealthy()) + more
		}
		return status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonDeleting, message)
	}
	desired := len(counted)
	if p.complete {
		desired = p.placement.Desired
	}
	message := "the composite has not been made yet"
	switch c, more := first(counted, func(c *composite) bool { return !c.ready() }); {
	case count(counted, (*composite).ready) >= max(desired, 1):
		return status.New(keys.Ready, metav1.ConditionTrue, keys.ReasonAvailable, "")
	case p.placement.Shortage != "":
		message = p.placement.Shortage
	case c != nil && c.failing():
		message = c.withSpoke(c.whyUnhealthy()) + more
	case c != nil:
		message = c.withSpoke(cmp.Or(c.condition(keys.Ready).Message, "the composite is not Ready yet")) + more
	case slices.ContainsFunc(all, (*composite).isDeleting):
		message = "an earlier composite is still being deleted"
	}
	return status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonWaiting, message)
}

// healthyCondition is not true while the copies are behind, since their health is then that of an older spec.
func healthyCondition(counted []*composite, behind bool) metav1.Condition {
	if c, more := first(counted, func(c *composite) bool { return c.condition(keys.Healthy).Status == metav1.ConditionFalse }); c != nil {
		theirs := c.condition(keys.Healthy)
		return status.New(keys.Healthy, metav1.ConditionFalse, cmp.Or(theirs.Reason, keys.ReasonUnavailable), c.withSpoke(theirs.Message)+more)
	}
	switch c, more := first(counted, func(c *composite) bool { return !c.healthy() }); {
	case c != nil:
		reason := keys.ReasonWaiting
		if theirs := c.condition(keys.Healthy); theirs.Status == metav1.ConditionUnknown {
			reason = cmp.Or(theirs.Reason, reason)
		}
		return status.New(keys.Healthy, metav1.ConditionUnknown, reason, c.withSpoke(c.whyUnhealthy())+more)
	case len(counted) == 0:
		return status.New(keys.Healthy, metav1.ConditionUnknown, keys.ReasonWaiting, "the claim has no composite")
	case behind:
		return status.New(keys.Healthy, metav1.ConditionUnknown, reasonProgressing, "not every copy has the latest change")
	}
	return status.New(keys.Healthy, metav1.ConditionTrue, cmp.Or(counted[0].condition(keys.Healthy).Reason, keys.ReasonAvailable), "")
}

// lacksLatestChange reports whether a copy has yet to be changed or made. Without a complete plan it
// goes by what the claim's status said before.
func lacksLatestChange(s *snapshot, p *plan, counted []*composite) bool {
	if !p.complete {
		last := meta.FindStatusCondition(status.Conditions(s.claim), keys.Healthy)
		return last == nil || last.ObservedGeneration != s.claim.GetGeneration() || last.Reason == reasonProgressing
	}
	hasIt := func(c *composite) bool { return c.record.Change == p.target.id }
	if p.rollout != nil {
		hasIt = p.rollout.reached
	}
	return count(counted, hasIt) < len(counted) || slices.ContainsFunc(p.placement.Add, func(spoke string) bool { return s.copies.on(spoke) == nil })
}

// driftedCondition is that of the first copy that has drifted, or else of the first for which that is not known.
func driftedCondition(counted []*composite) metav1.Condition {
	for _, want := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionUnknown, "", metav1.ConditionFalse} {
		if c, more := first(counted, func(c *composite) bool { return c.condition(keys.Drifted).Status == want }); c != nil {
			theirs := c.condition(keys.Drifted)
			if theirs.Message != "" {
				theirs.Message = c.withSpoke(theirs.Message) + more
			}
			return status.New(keys.Drifted, cmp.Or(want, metav1.ConditionUnknown), cmp.Or(theirs.Reason, keys.ReasonWaiting), theirs.Message)
		}
	}
	return status.New(keys.Drifted, metav1.ConditionUnknown, keys.ReasonWaiting, "")
}

func placedCondition(p *placementPlan, copies []*composite) metav1.Condition {
	unmet := func(reason, message string) metav1.Condition {
		return status.New(fleetv1alpha1.Placed, metav1.ConditionFalse, reason, message)
	}
	if c, more := first(copies, p.hasFate(placement.Anchored)); c != nil {
		return unmet(fleetv1alpha1.ReasonMoveBlocked, p.reason(c)+more)
	}
	switch c, more := first(copies, p.hasFate(placement.Leaves)); {
	case c != nil && p.Shortage != "":
		return unmet(fleetv1alpha1.ReasonMoveBlocked, p.reason(c)+more+", and no other can take its copy: "+p.Shortage)
	case c != nil:
		return unmet(fleetv1alpha1.ReasonMoving, p.reason(c)+more+": its copy goes once the others are Healthy")
	case p.Shortage != "":
		return unmet(fleetv1alpha1.ReasonNotEnoughSpokes, p.Shortage)
	}
	if c, more := first(copies, p.hasFate(placement.Stranded)); c != nil {
		return unmet(fleetv1alpha1.ReasonStranded, p.reason(c)+more)
	}
	message := ""
	if !p.rules.Placed() {
		message = "there is no placement any more, so the copies stay where they are"
	}
	return status.New(fleetv1alpha1.Placed, metav1.ConditionTrue, fleetv1alpha1.ReasonPlaced, message)
}

// noticeConditions returns the conditions that call for a person, though nothing has failed. The primary may be nil.
func noticeConditions(claim *unstructured.Unstructured, primary *composite, retained []fleetv1alpha1.RetainedResource) (conditions []metav1.Condition) {
	if len(retained) > 0 {
		conditions = append(conditions, status.New(fleetv1alpha1.Retained, metav1.ConditionTrue, retained[0].Spec.Cause,
			retained[0].Spec.Describe()+andMore(len(retained)-1)+" holds data, and stays until it is wanted again or a person decides: see `axle retained`"))
	}
	// The primary's condition counts in any generation, or the claim's would come and go with each change.
	var theirs *metav1.Condition
	if primary != nil {
		theirs = primary.unsupported
	}
	switch _, publishes := field.Map(claim.Object, "spec")["publishConnectionDetailsTo"]; {
	case publishes && theirs != nil:
		conditions = append(conditions, status.New(theirs.Type, theirs.Status, theirs.Reason, theirs.Message+", spec.publishConnectionDetailsTo"))
	case publishes:
		own, _ := status.Unsupported("spec.publishConnectionDetailsTo")
		conditions = append(conditions, own)
	case theirs != nil:
		conditions = append(conditions, *theirs)
	}
	return conditions
}

// first returns the first copy that matches, or nil, and words for how many more do.
func first(copies []*composite, match func(*composite) bool) (_ *composite, more string) {
	i := slices.IndexFunc(copies, match)
	if i < 0 {
		return nil, ""
	}
	return copies[i], andMore(count(copies[i+1:], match))
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n)
}
