package claim

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A status that is likely to change again is written only once it has lasted for one of these.
const (
	shortHold = time.Second
	idleHold  = 3 * time.Second
	busyHold  = 30 * time.Second
)

// A load says whether the hub is still working through the claims of this kind.
type load struct{ queued, compositesChanging bool }

// A reporter writes claims' status.
type reporter struct {
	store    *store.Store
	retained removal.Records
	index    *index
	load     func(now time.Time) load
}

// report writes the claim's status, if that has changed and is worth a write. Failure is what stopped
// the reconcile, or nil. It returns when to look at the status again, or zero.
func (r *reporter) report(ctx context.Context, s *snapshot, p *plan, mem *memory, failure error) (time.Duration, error) {
	retained, err := r.retained.OfClaim(ctx, lineage.To(s.kind.Claim, s.claim))
	if err != nil {
		return 0, err
	}
	conditions := append(claimConditions(s, p, failure), noticeConditions(s.claim, s.copies.primary(), retained)...)
	next, err := nextStatus(s, p, conditions, mem.published)
	if err != nil {
		return 0, err
	}
	changed := !reflect.DeepEqual(field.Map(s.claim.Object, "status"), next)
	reconciling := meta.IsStatusConditionTrue(conditions, keys.Reconciling)
	if !changed {
		mem.status.Release()
	} else if hold := statusHold(s.copies.list, r.load(s.now)); hold > 0 && reconciling && failure == nil {
		if left := mem.status.Hold(s.now, hold); left > 0 {
			return min(left, shortHold), nil // The reason for a long hold may end sooner.
		}
	}

	write, wait := changed, time.Duration(0)
	if !s.kind.AuthorsStatus(fleetv1alpha1.ReportField) && (changed || s.claim.GetDeletionTimestamp() == nil) {
		if write, wait, err = r.updateDetails(ctx, s, p, &mem.details, next, retained, changed, reconciling); err != nil {
			return 0, err
		}
		wait = pace.Sooner(wait, nextOutlineExpiry(s.copies.list, s.now))
	}
	if !write {
		return wait, nil
	}
	s.claim.Object["status"] = next
	if _, err := r.store.UpdateStatus(ctx, s.claim, xr.FieldManager); client.IgnoreNotFound(err) != nil {
		return 0, fmt.Errorf("write the claim's status: %w", err)
	}
	mem.status.Release()
	mem.details.wrote(s.now, !changed)
	return wait, nil
}

// statusHold returns how long the status of a claim that is still Reconciling must last to be written.
func statusHold(copies []*composite, l load) time.Duration {
	reported := slices.ContainsFunc(copies, func(c *composite) bool { return c.reported() && !c.deleting })
	switch {
	case len(copies) == 0:
		return 0
	case reported && len(copies) == 1:
		return 0 // A composite holds back its own brief states, so what a single one reports has lasted.
	case reported:
		return shortHold
	case l.queued || l.compositesChanging:
		return busyHold // The status would say only that no copy has reported yet.
	default:
		return idleHold
	}
}

// nextStatus returns the claim's whole status, in the form in which the API server gives it back, but
// with the details that it had before. Published is when the connection secret was written, if known.
func nextStatus(s *snapshot, p *plan, own []metav1.Condition, published time.Time) (map[string]any, error) {
	before := field.Map(s.claim.Object, "status")
	next, source := map[string]any{}, before
	if primary := s.copies.primary(); primary != nil {
		u := primary.decode()
		source, own = field.Map(u.Object, "status"), append(conditionsForClaim(u), own...)
	}
	for name, value := range source {
		if s.kind.FlowsUp(name) {
			next[name] = value
		}
	}
	next["conditions"], next["observedGeneration"] = mergeConditions(s.claim, own, s.now), s.claim.GetGeneration()

	keep := func(into map[string]any, name string) {
		if last, has := before[name]; has && !s.kind.AuthorsStatus(name) {
			into[name] = last
		}
	}
	if details, has := before["connectionDetails"]; !published.IsZero() {
		next["connectionDetails"] = map[string]any{"lastPublishedTime": metav1.NewTime(published)}
	} else if has {
		next["connectionDetails"] = details
	}
	if !p.complete {
		keep(next, "placement")
		keep(next, "rollout")
	}
	if p.complete && p.placement.placed && !s.kind.AuthorsStatus("placement") {
		next["placement"] = placementStatus(s.copies, &p.placement, p.environmentName())
	}
	if p.rollout != nil && !s.kind.AuthorsStatus("rollout") {
		next["rollout"] = rolloutStatus(p.rollout, filter(s.copies.list, p.placement.changeable))
	}

	encoded, err := json.Marshal(next)
	if err != nil {
		return nil, fmt.Errorf("encode the claim's status: %w", err)
	}
	plain := map[string]any{}
	if err := json.Unmarshal(encoded, &plain); err != nil {
		return nil, fmt.Errorf("decode the claim's status: %w", err)
	}
	keep(plain, fleetv1alpha1.ReportField)
	return plain, nil
}

// mergeConditions returns the claim's conditions with the wanted ones set. Those of other writers stay.
func mergeConditions(claim *unstructured.Unstructured, wanted []metav1.Condition, now time.Time) []metav1.Condition {
	conditions := slices.DeleteFunc(status.Conditions(claim), func(c metav1.Condition) bool {
		return slices.Contains(optionalConditions, c.Type) && meta.FindStatusCondition(wanted, c.Type) == nil
	})
	for _, c := range wanted {
		c.ObservedGeneration, c.LastTransitionTime = claim.GetGeneration(), metav1.NewTime(now).Rfc3339Copy()
		status.Set(&conditions, c)
	}
	return conditions
}

// conditionsForClaim returns the conditions that the composite's functions have aimed at the claim.
func conditionsForClaim(composite *unstructured.Unstructured) []metav1.Condition {
	aimed, _, _ := unstructured.NestedStringSlice(composite.Object, "status", "claimConditionTypes")
	if len(aimed) == 0 {
		return nil
	}
	return slices.DeleteFunc(status.Conditions(composite), func(c metav1.Condition) bool {
		return !slices.Contains(aimed, c.Type) || slices.Contains(ownConditions, c.Type)
	})
}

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
