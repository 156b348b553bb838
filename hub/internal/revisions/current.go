package revisions

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/names"
)

// Current returns the newest revision of a Composition among those that have the given labels. It
// is nil if there is none yet, or no such Composition. From a cache it is shared: do not change it.
func Current(ctx context.Context, r client.Reader, composition string, with map[string]string) (*v1.CompositionRevision, error) {
	if err := r.Get(ctx, client.ObjectKey{Name: composition}, &v1.Composition{}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	revisions, err := List(ctx, r, composition, with)
	if err != nil {
		return nil, err
	}
	return Newest(revisions), nil
}

// BelongsTo reports whether r is a revision of the Composition.
func BelongsTo(r *v1.CompositionRevision, composition string) bool {
	return r.Labels[v1.LabelCompositionName] == NameLabel(composition)
}

// List returns the revisions of a Composition that have the given labels.
func List(ctx context.Context, r client.Reader, composition string, with map[string]string) ([]v1.CompositionRevision, error) {
	selector := labels.SelectorFromValidatedSet(labels.Merge(with, labels.Set{v1.LabelCompositionName: NameLabel(composition)}))
	var all v1.CompositionRevisionList
	if err := r.List(ctx, &all, client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the revisions of Composition %s: %w", composition, err)
	}
	return all.Items, nil
}

// Newest returns the revision with the highest number, or nil.
func Newest(revisions []v1.CompositionRevision) *v1.CompositionRevision {
	var best *v1.CompositionRevision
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
