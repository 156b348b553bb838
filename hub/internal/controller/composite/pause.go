package composite

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
)

var errPaused = errors.New("reconciliation is paused by the annotation " + keys.AnnotationPaused)

// pauseStep returns the step of a composite that is paused, itself or from above, and otherwise nil.
func (t *turn) pauseStep(ctx context.Context) (func(context.Context) error, error) {
	why := errPaused
	if !pause.Asked(t.item) {
		above, err := t.pauses.Above(ctx, t.ref.ID(), t.item)
		if above == nil {
			return nil, err
		}
		why = fmt.Errorf("%w on %s", errPaused, above)
	}
	return func(ctx context.Context) error {
		t.memory.patience.Restart()
		if err := t.observe(ctx); err != nil {
			return err
		}
		return first(why, t.pauseChildren(ctx))
	}, nil
}

// pauseChildren annotates the children that go only by their own annotation: a provider's resources,
// and claims. Objects and composites look for a pause above them.
func (t *turn) pauseChildren(ctx context.Context) error {
	return t.annotateChildren(ctx, "true", func(u *unstructured.Unstructured) bool {
		return !pause.Asked(u) && (isProvided(u) || t.defined.isClaim(u.GroupVersionKind().GroupKind()))
	})
}

// resumeChildren ends the pauses that pauseChildren began, and no other.
func (t *turn) resumeChildren(ctx context.Context) error {
	return t.annotateChildren(ctx, nil, func(u *unstructured.Unstructured) bool {
		return annotation(u, keys.AnnotationPausedWithComposite) != ""
	})
}

func (t *turn) annotateChildren(ctx context.Context, paused any, due func(*unstructured.Unstructured) bool) error {
	for i, c := range t.found {
		if c.live == nil || !due(c.live) {
			continue
		}
		annotations := map[string]any{keys.AnnotationPaused: paused, keys.AnnotationPausedWithComposite: paused}
		patched, err := t.patchMetadata(ctx, c.live, map[string]any{"annotations": annotations})
		if err != nil {
			return fmt.Errorf("change the annotation %s of %s: %w", keys.AnnotationPaused, c.ref, err)
		}
		t.found[i].live = patched
	}
	return nil
}

// pauseCondition returns keys.ReconcilePaused, by which a rollout counts its deadline from the end of
// a pause. A composite that has never been paused has none.
func pauseCondition(healthy, was metav1.Condition) (_ metav1.Condition, set bool) {
	if healthy.Reason == keys.ReasonReconcilePaused {
		return metav1.Condition{Type: keys.ReconcilePaused, Status: metav1.ConditionTrue, Reason: "Paused"}, true
	}
	return metav1.Condition{Type: keys.ReconcilePaused, Status: metav1.ConditionFalse, Reason: "Resumed"}, was.Status != ""
}
