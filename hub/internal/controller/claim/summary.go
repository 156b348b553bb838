package claim

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const (
	// The schema of status.placement has the same bounds.
	maxSpokesListed  = 20
	maxFailingListed = 10
	// maxDetail bounds a message about one copy.
	maxDetail = 512
)

// placementStatus returns status.placement.
func placementStatus(copies *copySet, p *placementPlan, environment string) *fleetv1alpha1.PlacementStatus {
	all, live := copies.list, filter(copies.list, func(c *composite) bool { return !c.deleting })
	s := &fleetv1alpha1.PlacementStatus{
		Environment: environment,
		Desired:     int32(p.Desired),
		Copies:      int32(len(all)),
		Ready:       int32(count(live, (*composite).ready)),
		Healthy:     int32(count(live, (*composite).healthy)),
		Drifted:     int32(count(live, func(c *composite) bool { return c.condition(keys.Drifted).Status == metav1.ConditionTrue })),
		Unreachable: int32(count(all, func(c *composite) bool { return p.unreachable(c.spoke) })),
		Leaving:     int32(count(all, p.hasFate(placement.Deleting, placement.Leaves))),
		Stranded:    int32(count(all, p.hasFate(placement.Stranded))),
	}
	if primary := copies.primary(); primary != nil {
		s.Primary = primary.spoke
	}
	for _, c := range all {
		if c.spoke != "" && len(s.Spokes) < maxSpokesListed {
			s.Spokes = append(s.Spokes, c.spoke)
		}
		switch fate := p.fate(c); {
		case len(s.Failing) == maxFailingListed:
		case fate == placement.Stranded || fate == placement.Anchored:
			s.Failing = append(s.Failing, fleetv1alpha1.FailingSpoke{Spoke: c.spoke, Message: claimtree.Clip(p.reason(c), maxDetail)})
		case !c.deleting && c.reported() && !c.healthy():
			s.Failing = append(s.Failing, fleetv1alpha1.FailingSpoke{Spoke: c.spoke, Message: claimtree.Clip(c.whyUnhealthy(), maxDetail)})
		}
	}
	return s
}

// rolloutStatus returns status.rollout, given the copies that get changes.
func rolloutStatus(r *rollout, changeable []*composite) *fleetv1alpha1.RolloutStatus {
	s := &fleetv1alpha1.RolloutStatus{
		Phase: r.step.Phase, Change: r.Change, Number: int32(r.history.Latest().Number), Revision: r.target.revision,
		Undoable: r.lastGood != nil && !r.undone(), Total: int32(len(changeable)), Updated: int32(count(changeable, r.reached)),
	}
	if xr.TemplateID(r.Change) != r.target.id {
		s.Held = r.target.id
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
		s.Message = r.undoReason + "; waiting for " + awaited + " to be Healthy again"
	case fleetv1alpha1.RolloutUndone:
		s.Message = r.undoReason + describeWithdrawn(r.withdrawn)
	case fleetv1alpha1.RolloutComplete:
		if down := r.stillDown(); len(down) > 0 {
			s.Message = listSpokes(down) + " had not been Healthy before this change either"
		}
	}
	return s
}
