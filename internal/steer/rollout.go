package steer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/xr"
)

// Rolling returns the Environment, if it has rollouts to steer.
func (h Hub) Rolling(ctx context.Context, name string) (*fleetv1alpha1.Environment, error) {
	env := &fleetv1alpha1.Environment{}
	if err := h.Get(ctx, client.ObjectKey{Name: name}, env); err != nil {
		return nil, err
	}
	return env, mustRoll(env)
}

func mustRoll(env *fleetv1alpha1.Environment) error {
	if env.Spec.Rollout == nil {
		return fmt.Errorf("every change reaches Environment %s at once, since it has no spec.rollout", env.Name)
	}
	return nil
}

// Pause starts no further wave for a claim, or for all the claims of an Environment.
func (h Hub) Pause(ctx context.Context, subject client.Object) error {
	return h.annotate(ctx, subject, map[string]any{fleetv1alpha1.AnnotationRolloutPaused: "true"})
}

// Resume ends a Pause of the same subject.
func (h Hub) Resume(ctx context.Context, subject client.Object) error {
	return h.annotate(ctx, subject, map[string]any{fleetv1alpha1.AnnotationRolloutPaused: nil})
}

// Retry tries the undone changes of a claim or an Environment again.
func (h Hub) Retry(ctx context.Context, subject client.Object) error {
	return h.annotate(ctx, subject, map[string]any{
		fleetv1alpha1.AnnotationRetry: time.Now().UTC().Format(time.RFC3339Nano), fleetv1alpha1.AnnotationUndo: nil,
	})
}

// Undo returns the claim's copies to what they ran before its latest change.
func (h Hub) Undo(ctx context.Context, claim lookup.Claim) error {
	progress, err := h.Progress(ctx, claim)
	if err != nil {
		return err
	}
	if !progress.Seen {
		return fmt.Errorf("the hub has not seen the latest change of %s yet: try again", claim)
	}
	composites, err := h.Copies(ctx, claim)
	if err != nil {
		return err
	}
	for _, c := range composites {
		if record, _ := xr.ReadRecord(c); record != nil && (record.Previous != nil || record.Change != progress.Change) {
			return h.annotate(ctx, claim.Unstructured, map[string]any{fleetv1alpha1.AnnotationUndo: progress.Change})
		}
	}
	return fmt.Errorf("%s has no earlier state to go back to", claim)
}

func (h Hub) annotate(ctx context.Context, subject client.Object, annotations map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	return h.Patch(ctx, subject, client.RawPatch(types.MergePatchType, patch))
}
