package composite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// selectRevision chooses the Composition and its revision, and records both on next. pins may be nil.
func selectRevision(ctx context.Context, read *reader, xrd *v1.CompositeResourceDefinition, next *unstructured.Unstructured, pins *pinner) (composition string, _ *v1.CompositionRevision, err error) {
	kind := xrd.CompositeGVK()
	read.dependOn(compositionsTopic(kind.GroupKind()))
	var all v1.CompositionList
	if compositionName(next) == "" {
		if err := read.cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return "", nil, fmt.Errorf("list Compositions: %w", err)
		}
	}
	if composition, err = xr.SelectComposition(xrd, next, all.Items); err != nil {
		return "", nil, stalledf("%w", err)
	}
	field.Put(next.Object, composition, "spec", "compositionRef", "name")

	chosen, err := revisionOf(ctx, read, composition, next, pins)
	if err != nil {
		return "", nil, err
	}
	if serves := chosen.Spec.CompositeTypeRef; !xrd.Accepts(serves) {
		read.dependOn(compositionsTopic(serves.GroupVersionKind().GroupKind()))
		return "", nil, stalledf("Composition %s is for %s %s, not for %s %s", composition, serves.APIVersion, serves.Kind, kind.GroupVersion(), kind.Kind)
	}
	field.Put(next.Object, chosen.Name, "spec", "compositionRevisionRef", "name")
	return composition, chosen, nil
}

func revisionOf(ctx context.Context, read *reader, composition string, next *unstructured.Unstructured, pins *pinner) (*v1.CompositionRevision, error) {
	running := field.Text(next.Object, "spec", "compositionRevisionRef", "name")
	if running != "" && updatesManually(next) {
		revision, err := read.revision(ctx, running)
		// Naming another Composition's revision would be a way round an enforced Composition.
		if err == nil && !revisions.BelongsTo(revision, composition) {
			return nil, stalledf("CompositionRevision %s is not a revision of Composition %s", running, composition)
		}
		return revision, err
	}
	selector := xr.RevisionSelector(next)
	current, err := revisions.Current(ctx, read.cache, composition, selector)
	if current != nil && pins != nil && xr.Nested(next) {
		return pins.revision(ctx, composition, selector, running)
	} else if current != nil || err != nil {
		return current, err
	}
	switch err := read.cache.Get(ctx, client.ObjectKey{Name: composition}, &v1.Composition{}, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		return nil, stalledf("Composition %s does not exist", composition)
	case len(selector) > 0:
		return nil, stalledf("no revision of Composition %s has the labels %s", composition, metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: selector}))
	}
	return nil, blocked.Waitingf("waiting for the first revision of Composition %s", composition)
}

func compositionName(composite *unstructured.Unstructured) string {
	return field.Text(composite.Object, "spec", "compositionRef", "name")
}

func updatesManually(composite *unstructured.Unstructured) bool {
	return field.Text(composite.Object, "spec", "compositionUpdatePolicy") == string(v1.UpdateManual)
}

// checkNesting follows the composite's parents, and fails where nestingError does.
func checkNesting(ctx context.Context, read *reader, c composite, composition string) error {
	path := []string{composition}
	for current := c.object; ; {
		ref, ok := lineage.Parent(current)
		if !ok || !lineage.Composed(current) {
			return nil
		}
		item, err := read.resources.Get(ctx, ref)
		if err != nil || item == nil {
			return ignoreNotServed(err)
		}
		current = item.Unstructured()
		path = slices.Insert(path, 0, compositionName(current))
		if err := nestingError(path); err != nil {
			read.dependOn(ref.ID())
			return err
		}
	}
}

// nestingError judges the Compositions from an ancestor down to a composite. It refuses the same one at
// both ends, and nesting past the limit. A limit on depth alone would let a Composition that composes
// itself ten times make billions.
func nestingError(path []string) error {
	switch own := path[len(path)-1]; {
	case path[0] == own:
		return stalledf("Composition %s composes itself: %s", own, strings.Join(path, " > "))
	case len(path) > render.MaxNesting:
		return stalledf("composites are nested deeper than the limit of %d: %s", render.MaxNesting, strings.Join(path, " > "))
	}
	return nil
}
