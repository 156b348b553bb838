package revisions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/names"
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
	entry := r.Ledger[composition]
	entered := candidate.Name == entry.Current || candidate.Spec.Revision <= entry.Baseline || slices.Contains(entry.Earlier, candidate.Name)
	return !gated || candidate.Name == running || BelongsTo(candidate, composition) && entered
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

// Current returns the newest revision of a Composition among those that have the given labels. It
// is nil if there is none yet, or no such Composition. From a cache it is shared: do not change it.
func Current(ctx context.Context, r client.Reader, composition string, with map[string]string) (*apiextensionsv1.CompositionRevision, error) {
	if err := r.Get(ctx, client.ObjectKey{Name: composition}, &apiextensionsv1.Composition{}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	revisions, err := List(ctx, r, composition, with)
	return Newest(revisions), err
}

// BelongsTo reports whether r is a revision of the Composition.
func BelongsTo(r *apiextensionsv1.CompositionRevision, composition string) bool {
	return r.Labels[apiextensionsv1.LabelCompositionName] == NameLabel(composition)
}

// List returns the revisions of a Composition that have the given labels.
func List(ctx context.Context, r client.Reader, composition string, with map[string]string) ([]apiextensionsv1.CompositionRevision, error) {
	selector := labels.SelectorFromValidatedSet(labels.Merge(with, labels.Set{apiextensionsv1.LabelCompositionName: NameLabel(composition)}))
	var all apiextensionsv1.CompositionRevisionList
	if err := r.List(ctx, &all, client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the revisions of Composition %s: %w", composition, err)
	}
	return all.Items, nil
}

// Newest returns the revision with the highest number, or nil.
func Newest(revisions []apiextensionsv1.CompositionRevision) *apiextensionsv1.CompositionRevision {
	var best *apiextensionsv1.CompositionRevision
	for i := range revisions {
		r := &revisions[i]
		if best == nil || r.Spec.Revision > best.Spec.Revision || (r.Spec.Revision == best.Spec.Revision && r.Name < best.Name) {
			best = r
		}
	}
	return best
}

// NameLabel is the Composition's name, shortened if it is too long for a label.
func NameLabel(composition string) string {
	if len(composition) <= validation.LabelValueMaxLength {
		return composition
	}
	return names.Hashed(composition, composition)
}
