package revisions

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// Revisions says which CompositionRevisions one claim may have in its Environment.
type Revisions struct {
	Cache  client.Reader
	Policy *fleetv1alpha1.RolloutPolicy
	Ledger Ledger
	// Created is when the claim got its first copy. It is zero where that is not on record.
	Created time.Time
}

// FallsBack reports whether the claim gets the revision before the current one, because that was
// undone and the claim has known no other.
func (r Revisions) FallsBack(composition string) bool {
	entry := r.Ledger[composition]
	return entry.Undone && entry.Good != "" && !r.Created.Before(entry.Trial)
}

// Admits reports whether the revision has passed the Environment's gates. The one that is running has.
func (r Revisions) Admits(composition string, candidate *apiextensionsv1.CompositionRevision, running string) bool {
	gated := r.Policy.After != "" || r.Policy.Approval == fleetv1alpha1.ApprovalManual
	return !gated || candidate.Name == running || BelongsTo(candidate, composition) && r.Ledger[composition].Admitted(candidate)
}

// Choose returns the revision for a composite that runs another or none, or "" if none has entered.
func (r Revisions) Choose(ctx context.Context, composition string, selector labels.Set, running string) (string, error) {
	entry, back := r.Ledger[composition], r.FallsBack(composition)
	switch {
	case len(selector) == 0 && back:
		return entry.Good, nil
	case len(selector) == 0:
		return entry.Current, nil
	}
	var all apiextensionsv1.CompositionRevisionList
	if err := r.Cache.List(ctx, &all, client.MatchingLabels(selector), client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("list CompositionRevisions: %w", err)
	}
	newest := &apiextensionsv1.CompositionRevision{}
	var undone string
	for i := range all.Items {
		switch c := &all.Items[i]; {
		case !BelongsTo(c, composition) || !r.Admits(composition, c, running):
		case back && c.Name == entry.Current:
			undone = c.Name
		case c.Spec.Revision > newest.Spec.Revision:
			newest = c
		}
	}
	if newest.Name == "" {
		return undone, nil
	}
	return newest.Name, nil
}

// ChooseNested is Choose for a nested composite. That may run a revision which has yet to enter, if it
// is older than its Environment's gates, and is then not taken back.
func (r Revisions) ChooseNested(ctx context.Context, composition string, selector labels.Set, running string) (string, error) {
	chosen, err := r.Choose(ctx, composition, selector, running)
	if err != nil || chosen == "" || chosen == running || running == "" || len(selector) > 0 || r.FallsBack(composition) {
		return chosen, err
	}
	var offered, own apiextensionsv1.CompositionRevision
	for name, into := range map[string]*apiextensionsv1.CompositionRevision{chosen: &offered, running: &own} {
		if err := r.Cache.Get(ctx, client.ObjectKey{Name: name}, into, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("get CompositionRevision %s: %w", name, err)
		}
	}
	if BelongsTo(&own, composition) && own.Spec.Revision > offered.Spec.Revision {
		return running, nil
	}
	return chosen, nil
}
