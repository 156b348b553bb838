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

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const (
	// A passing state is written only if it lasts holdStep. While no copy has reported there is
	// nothing to say but that, so it is held for holdIdle, and for holdBusy while the hub is busy.
	holdStep = time.Second
	holdIdle = 3 * time.Second
	holdBusy = 30 * time.Second

	maxDetail = 512
	maxEvent  = 1000
)

// report writes the claim's status, if it has changed and is worth a write.
func (p *pass) report(ctx context.Context, failure error) error {
	before, _ := p.claim.Object["status"].(map[string]any)
	records, err := p.h.Retained.OfClaim(ctx, lineage.To(p.kind.Claim, p.claim))
	if err != nil {
		return err
	}
	conditions := append(p.conditions(failure), p.notices(records)...)
	next, err := p.status(before, conditions)
	if err != nil {
		return err
	}
	changed := !reflect.DeepEqual(before, next)
	if !changed {
		p.memo.unwritten = time.Time{}
	} else if failure == nil && p.holdBack(conditions) {
		return nil
	}
	if write, err := p.addDetails(ctx, next, records, changed, meta.IsStatusConditionTrue(conditions, conditionReconciling)); err != nil || !write {
		return err
	}
	p.claim.Object["status"] = next
	if _, err := p.h.Store.UpdateStatus(ctx, p.claim, xr.FieldManager); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the claim's status: %w", err)
	}
	p.memo.unwritten = time.Time{}
	p.memo.details.wrote(p.now, !changed)
	return nil
}

func (p *pass) holdBack(conditions []metav1.Condition) bool {
	silent := !slices.ContainsFunc(p.copies, func(r *replica) bool { return r.reported() && !r.deleting })
	// A lone composite holds back its own passing states, so what it does report has lasted.
	if !meta.IsStatusConditionTrue(conditions, conditionReconciling) || len(p.copies) == 0 || len(p.copies) == 1 && !silent {
		return false
	}
	if p.memo.unwritten.IsZero() {
		p.memo.unwritten = p.now
	}
	limit := holdStep
	if silent {
		if limit = holdIdle; p.busy(p.now) {
			limit = holdBusy
		}
	}
	left := p.memo.unwritten.Add(limit).Sub(p.now)
	p.recheckIn(min(left, holdStep))
	return left > 0
}

// status returns the claim's whole status, in the form in which the API server gives it back.
// Its details are still those from before.
func (p *pass) status(before map[string]any, wanted []metav1.Condition) (map[string]any, error) {
	next, source := map[string]any{}, before
	primary := p.primaryCopy()
	if primary != nil {
		composite := primary.item.Unstructured()
		source, _ = composite.Object["status"].(map[string]any)
		wanted = append(sharedConditions(composite), wanted...)
	}
	for field, value := range source {
		if p.kind.FlowsUp(field) {
			next[field] = value
		}
	}

	conditions := slices.DeleteFunc(status.Conditions(p.claim), func(c metav1.Condition) bool {
		passing := slices.Contains([]string{conditionReconciling, keys.Stalled, fleetv1alpha1.Placed, fleetv1alpha1.Retained, keys.UnsupportedFields}, c.Type)
		return passing && meta.FindStatusCondition(wanted, c.Type) == nil
	})
	for _, c := range wanted {
		c.ObservedGeneration, c.LastTransitionTime = p.claim.GetGeneration(), metav1.Time{}
		status.Set(&conditions, c)
	}
	next["conditions"], next["observedGeneration"] = conditions, p.claim.GetGeneration()

	if details, has := before["connectionDetails"]; !p.memo.published.IsZero() {
		next["connectionDetails"] = map[string]any{"lastPublishedTime": metav1.NewTime(p.memo.published)}
	} else if has {
		next["connectionDetails"] = details
	}
	if summary := p.placementStatus(); !p.kind.AuthorsStatus("placement") {
		put(next, before, "placement", summary, p.decided)
	}
	if summary := p.rolloutStatus(); !p.kind.AuthorsStatus("rollout") {
		put(next, before, "rollout", summary, p.decided)
	}

	encoded, err := json.Marshal(next)
	if err != nil {
		return nil, fmt.Errorf("encode the claim's status: %w", err)
	}
	plain := map[string]any{}
	if err := json.Unmarshal(encoded, &plain); err != nil {
		return nil, fmt.Errorf("decode the claim's status: %w", err)
	}
	if last, has := before[fleetv1alpha1.ReportField]; has && !p.kind.AuthorsStatus(fleetv1alpha1.ReportField) {
		plain[fleetv1alpha1.ReportField] = last
	}
	return plain, nil
}

// put sets a summary. A pass that stopped before it could know one keeps the last.
func put[T any](next, before map[string]any, field string, summary *T, known bool) {
	if last, has := before[field]; !known && has {
		next[field] = last
	} else if known && summary != nil {
		next[field] = summary
	}
}

// sharedConditions returns the conditions that the composite's functions have aimed at the claim.
func sharedConditions(composite *unstructured.Unstructured) []metav1.Condition {
	shared, _, _ := unstructured.NestedStringSlice(composite.Object, "status", "claimConditionTypes")
	if len(shared) == 0 {
		return nil
	}
	return slices.DeleteFunc(status.Conditions(composite), func(c metav1.Condition) bool {
		return !slices.Contains(shared, c.Type) || slices.Contains(ownConditions, c.Type)
	})
}
