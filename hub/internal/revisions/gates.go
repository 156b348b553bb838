package revisions

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// Gates applies an Environment's ledger to one claim, to say which CompositionRevisions it may have.
type Gates struct {
	Cache  client.Reader
	Policy *fleetv1alpha1.RolloutPolicy
	Ledger Ledger
	// Created is when the claim got its first copy. It is zero where that is not on record.
	Created time.Time
}

// FallsBack reports whether the claim gets the revision before the current one, because that was
// undone, and the claim was made after its trial began and so has no last good state of its own.
func (r Gates) FallsBack(composition string) bool {
	entry := r.Ledger[composition]
	return entry.Undone && entry.Good != "" && !r.Created.Before(entry.Trial)
}

// Admits reports whether the revision has passed the Environment's gates. The one that a
// composite runs already counts as admitted.
func (r Gates) Admits(composition string, candidate *apiextensionsv1.CompositionRevision, running string) bool {
	gated := r.Policy.After != "" || r.Policy.Approval == fleetv1alpha1.ApprovalManual
	return !gated || candidate.Name == running || BelongsTo(candidate, composition) && r.Ledger[composition].admitted(candidate)
}

// Choose returns the revision that a composite should get, or "" if none that matches the selector has
// entered. Running is the one that it has, if any.
func (r Gates) Choose(ctx context.Context, composition string, selector labels.Set, running string) (string, error) {
	switch entry := r.Ledger[composition]; {
	case len(selector) == 0 && r.FallsBack(composition):
		return entry.Good, nil
	case len(selector) == 0:
		return entry.Current, nil
	}
	var all apiextensionsv1.CompositionRevisionList
	if err := r.Cache.List(ctx, &all, client.MatchingLabels(selector), client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("list CompositionRevisions: %w", err)
	}
	return r.newestAdmitted(composition, all.Items, running), nil
}

// newestAdmitted returns the newest of the candidates that has entered. A claim that falls back gets
// the undone revision only if there is no other.
func (r Gates) newestAdmitted(composition string, candidates []apiextensionsv1.CompositionRevision, running string) string {
	newest := &apiextensionsv1.CompositionRevision{}
	var undone string
	for i := range candidates {
		switch c := &candidates[i]; {
		case !BelongsTo(c, composition) || !r.Admits(composition, c, running):
		case c.Name == r.Ledger[composition].Current && r.FallsBack(composition):
			undone = c.Name
		case c.Spec.Revision > newest.Spec.Revision:
			newest = c
		}
	}
	return cmp.Or(newest.Name, undone)
}

// ChooseNested is Choose for a nested composite. One that was made before its Environment had gates may
// run a revision that has yet to enter, and keeps that.
func (r Gates) ChooseNested(ctx context.Context, composition string, selector labels.Set, running string) (string, error) {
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
