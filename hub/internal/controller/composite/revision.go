package composite

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// selectRevision chooses the Composition and its revision, and records both on the composite.
func (t *turn) selectRevision(ctx context.Context) (composition string, _ *v1.CompositionRevision, err error) {
	t.waiting.Add(t.ref.ID(), compositionsOf(t.kind.GroupKind()))
	var all v1.CompositionList
	if text(t.next.Object, "spec", "compositionRef", "name") == "" {
		if err := t.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return "", nil, fmt.Errorf("list Compositions: %w", err)
		}
	}
	if composition, err = xr.SelectComposition(t.xrd, t.next, all.Items); err != nil {
		return "", nil, stall{err}
	}
	nested(t.next.Object, "spec", "compositionRef")["name"] = composition

	chosen, err := t.revisionOf(ctx, composition)
	if err != nil {
		return "", nil, err
	}
	if serves := chosen.Spec.CompositeTypeRef; !t.xrd.Accepts(serves) {
		t.waiting.Add(t.ref.ID(), compositionsOf(serves.GroupVersionKind().GroupKind()))
		return "", nil, stallf("Composition %s is for %s %s, not for %s %s", composition, serves.APIVersion, serves.Kind, t.kind.GroupVersion(), t.kind.Kind)
	}
	nested(t.next.Object, "spec", "compositionRevisionRef")["name"] = chosen.Name
	return composition, chosen, nil
}

func (t *turn) revisionOf(ctx context.Context, composition string) (*v1.CompositionRevision, error) {
	pinned := text(t.next.Object, "spec", "compositionRevisionRef", "name")
	if pinned != "" && text(t.next.Object, "spec", "compositionUpdatePolicy") == string(v1.UpdateManual) {
		r := &v1.CompositionRevision{}
		if err := t.h.Client.Get(ctx, client.ObjectKey{Name: pinned}, r, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
			return nil, stallf("CompositionRevision %s does not exist", pinned)
		} else if err != nil {
			return nil, fmt.Errorf("read CompositionRevision %s: %w", pinned, err)
		}
		// Otherwise a pin would be a way round an enforced Composition.
		if revisions.BelongsTo(r, composition) {
			return r, nil
		}
		return nil, stallf("CompositionRevision %s is not a revision of Composition %s", pinned, composition)
	}
	wanted := xr.RevisionSelector(t.next)
	current, err := revisions.Current(ctx, t.h.Client, composition, wanted)
	if current != nil && t.pins != nil && xr.Nested(t.stored) {
		return t.pins.revision(ctx, composition, wanted, pinned)
	} else if current != nil || err != nil {
		return current, err
	}
	err = t.h.Client.Get(ctx, client.ObjectKey{Name: composition}, &v1.Composition{}, client.UnsafeDisableDeepCopy)
	switch {
	case apierrors.IsNotFound(err):
		return nil, stallf("Composition %s does not exist", composition)
	case len(wanted) > 0:
		return nil, stallf("no revision of Composition %s has the labels %s", composition, metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: wanted}))
	}
	return nil, waitf("waiting for the first revision of Composition %s", composition)
}

// checkNesting refuses a Composition that is already at work further up, and nesting past the limit.
// A limit on depth alone would let a Composition that composes itself ten times make billions.
func (t *turn) checkNesting(ctx context.Context, composition string) error {
	path := []string{composition}
	for current := t.stored; ; {
		ref, ok := lineage.Parent(current)
		if !ok || !lineage.Composed(current) {
			return nil
		}
		item, err := t.resources.Get(ctx, ref)
		if err != nil || item == nil {
			return ignoreNotServed(err)
		}
		current = item.Unstructured()
		above := text(current.Object, "spec", "compositionRef", "name")
		path = append([]string{above}, path...)
		switch {
		case above == composition:
			err = stallf("Composition %s composes itself: %s", composition, strings.Join(path, " > "))
		case len(path) > render.MaxNesting:
			err = stallf("composites are nested deeper than the limit of %d: %s", render.MaxNesting, strings.Join(path, " > "))
		default:
			continue
		}
		t.waiting.Add(t.ref.ID(), ref.ID())
		return err
	}
}

func ignoreNotServed(err error) error {
	if errors.Is(err, watched.ErrNotServed) {
		return nil
	}
	return err
}
