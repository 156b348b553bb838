package composite

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

// pauseMessage says what pauses a composite: itself, or a composite or claim above it. It is empty if nothing does.
func (r *reconciler) pauseMessage(ctx context.Context, c composite) (string, error) {
	const message = "reconciliation is paused by the annotation " + keys.AnnotationPaused
	if pause.Requested(c.item) {
		return message, nil
	}
	above, err := r.pauses.Above(ctx, c.ref.ID(), c.item)
	if above == nil {
		return "", err
	}
	return message + " on " + above.String(), nil
}

// reconcilePaused pauses the children that go only by their own annotation: a provider's resources,
// and claims. Objects and composites look for a pause above them.
func (r *reconciler) reconcilePaused(ctx context.Context, c composite, read *reader, mem *memory, message string) outcome {
	mem.healthWait.Restart()
	found, err := observeChildren(ctx, read, c)
	if err == nil {
		err = r.write.setPaused(ctx, found, "true", func(u *unstructured.Unstructured) bool {
			return !pause.Requested(u) && (isManagedResource(u) || read.kinds.isClaim(u.GroupVersionKind().GroupKind()))
		})
	}
	return outcome{composite: c, children: found, err: cmp.Or(err, blocked.Stalledf(keys.ReasonReconcilePaused, "%s", message))}
}

// resumeChildren ends the pauses that reconcilePaused began, and no other.
func (w writer) resumeChildren(ctx context.Context, found children) error {
	return w.setPaused(ctx, found, nil, func(u *unstructured.Unstructured) bool {
		return annotation(u, keys.AnnotationPausedWithComposite) != ""
	})
}

// setPaused sets the annotations of a pause on the selected children. A nil value removes them.
func (w writer) setPaused(ctx context.Context, found children, value any, selected func(*unstructured.Unstructured) bool) error {
	for i, c := range found {
		if c.live == nil || !selected(c.live) {
			continue
		}
		annotations := map[string]any{keys.AnnotationPaused: value, keys.AnnotationPausedWithComposite: value}
		patched, err := w.patchMetadata(ctx, c.live, map[string]any{"annotations": annotations})
		if err != nil {
			return fmt.Errorf("change the annotation %s of %s: %w", keys.AnnotationPaused, c.ref, err)
		}
		found[i].live = patched
	}
	return nil
}
