package claim

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// The schema of status.placement has the same bounds.
const (
	maxSpokesListed  = 20
	maxFailingListed = 10
)

func (p *pass) standing(r *replica) string {
	return "spoke " + r.spoke + " " + p.decision.Standings[r.spoke].Reason
}

func (p *pass) placedCondition() metav1.Condition {
	unmet := func(reason, message string) metav1.Condition {
		return status.New(fleetv1alpha1.Placed, metav1.ConditionFalse, reason, message)
	}
	with := func(fate placement.Fate) (*replica, string) {
		return first(p.copies, func(r *replica) bool { return p.fate(r) == fate })
	}
	if r, more := with(placement.Anchored); r != nil {
		return unmet(fleetv1alpha1.ReasonMoveBlocked, p.standing(r)+more)
	}
	if r, more := with(placement.Leaves); r != nil && p.decision.Shortage != "" {
		return unmet(fleetv1alpha1.ReasonMoveBlocked, p.standing(r)+more+", and no other can take its copy: "+p.decision.Shortage)
	} else if r != nil {
		return unmet(fleetv1alpha1.ReasonMoving, p.standing(r)+more+": its copy goes once the others are Healthy")
	}
	if p.decision.Shortage != "" {
		return unmet(fleetv1alpha1.ReasonNotEnoughSpokes, p.decision.Shortage)
	}
	if r, more := with(placement.Stranded); r != nil {
		return unmet(fleetv1alpha1.ReasonStranded, p.standing(r)+more)
	}
	message := ""
	if !p.rules.Placed() {
		message = "there is no placement any more, so the copies stay where they are"
	}
	return status.New(fleetv1alpha1.Placed, metav1.ConditionTrue, fleetv1alpha1.ReasonPlaced, message)
}

func (p *pass) placementStatus() *fleetv1alpha1.PlacementStatus {
	if !p.placed {
		return nil
	}
	n := func(match func(*replica) bool) int32 { return int32(count(p.copies, match)) } // There is one copy for a spoke.
	live := func(match func(*replica) bool) int32 {
		return n(func(r *replica) bool { return !r.deleting && match(r) })
	}
	s := &fleetv1alpha1.PlacementStatus{
		Environment: p.environmentName(),
		Desired:     int32(p.decision.Desired),
		Copies:      n(func(*replica) bool { return true }),
		Ready:       live(func(r *replica) bool { return r.is(keys.Ready) }),
		Healthy:     live((*replica).healthy),
		Drifted:     live(func(r *replica) bool { return r.is(keys.Drifted) }),
		Unreachable: n(func(r *replica) bool { return p.unreachable(r.spoke) }),
		Leaving:     n(func(r *replica) bool { return r.deleting || p.fate(r) == placement.Leaves }),
		Stranded:    n(func(r *replica) bool { return p.fate(r) == placement.Stranded }),
	}
	if primary := p.primaryCopy(); primary != nil {
		s.Primary = primary.spoke
	}
	for _, r := range p.copies {
		if r.spoke != "" && len(s.Spokes) < maxSpokesListed {
			s.Spokes = append(s.Spokes, r.spoke)
		}
		if len(s.Failing) == maxFailingListed {
			continue
		}
		if fate := p.fate(r); fate == placement.Stranded || fate == placement.Anchored {
			s.Failing = append(s.Failing, fleetv1alpha1.FailingSpoke{Spoke: r.spoke, Message: claimtree.Clip(p.standing(r), maxDetail)})
		} else if !r.deleting && r.reported() && !r.healthy() {
			s.Failing = append(s.Failing, fleetv1alpha1.FailingSpoke{Spoke: r.spoke, Message: claimtree.Clip(r.trouble(), maxDetail)})
		}
	}
	return s
}

func (p *pass) rolloutStatus() *fleetv1alpha1.RolloutStatus {
	r := p.rollout
	if r == nil {
		return nil
	}
	s := &fleetv1alpha1.RolloutStatus{
		Phase: r.step.Phase, Change: r.Change, Number: int32(r.history.Latest().Number), Revision: p.target.revision,
		Undoable: r.lastGood != nil && !r.undone(),
	}
	for _, c := range p.copies {
		if p.changeable(c) {
			if s.Total++; r.has(c) {
				s.Updated++
			}
		}
	}
	if xr.TemplateID(r.Change) != p.target.change {
		s.Held = p.target.change
	}
	if r.undone() {
		s.Attempt = r.Attempt
	}
	awaited := listSpokes(slices.Concat(r.step.Advance, r.step.Return, r.step.Awaited))
	switch s.Phase {
	case fleetv1alpha1.RolloutProgressing:
		s.Message = "waiting for " + awaited + " to be Healthy"
	case fleetv1alpha1.RolloutPaused:
		s.Message = "paused until `axle rollout resume`"
	case fleetv1alpha1.RolloutWaiting:
		s.Message = awaited + " cannot be changed while unreachable or paused"
	case fleetv1alpha1.RolloutUndoing:
		s.Message = r.stopped + "; waiting for " + awaited + " to be Healthy again"
	case fleetv1alpha1.RolloutUndone:
		s.Message = r.stopped + r.heldBy()
	case fleetv1alpha1.RolloutComplete:
		if down := r.stillDown(); len(down) > 0 {
			s.Message = listSpokes(down) + " had not been Healthy before this change either"
		}
	}
	return s
}
