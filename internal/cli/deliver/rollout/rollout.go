package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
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

// A Subject is a claim, or a whole Environment.
type Subject struct {
	// Claim is nil for an Environment. Environment is nil for a claim whose own may not be read.
	Claim       *lookup.Claim
	Environment *fleetv1alpha1.Environment
}

func (s Subject) String() string {
	if s.Claim != nil {
		return s.Claim.String()
	}
	return "Environment " + s.Environment.Name
}

func (s Subject) object() client.Object {
	if s.Claim != nil {
		return s.Claim.Unstructured
	}
	return s.Environment
}

func paused(o metav1.Object) bool {
	return o.GetAnnotations()[fleetv1alpha1.AnnotationRolloutPaused] == "true"
}

// Pause starts no further wave, and says what it did.
func (h Hub) Pause(ctx context.Context, s Subject) (string, error) {
	if paused(s.object()) {
		return s.String() + " was paused already", nil
	}
	return s.String() + " is paused", h.annotate(ctx, s.object(), map[string]any{fleetv1alpha1.AnnotationRolloutPaused: "true"})
}

// Resume ends a Pause of the same subject, and says what else holds its rollouts. It fails if there is none.
func (h Hub) Resume(ctx context.Context, s Subject) (string, error) {
	others, err := h.otherHolds(ctx, s)
	if err != nil {
		return "", err
	}
	if !paused(s.object()) {
		return "", errors.New(strings.Join(append([]string{s.String() + " is not paused by `axle rollout pause`"}, others...), "; "))
	}
	done := s.String() + " is resumed"
	if len(others) > 0 {
		done += ", but " + strings.Join(others, "; ")
	}
	return done, h.annotate(ctx, s.object(), map[string]any{fleetv1alpha1.AnnotationRolloutPaused: nil})
}

// otherHolds says what keeps the subject's rollouts from going on, beside a pause of its own.
func (h Hub) otherHolds(ctx context.Context, s Subject) (holds []string, _ error) {
	if s.Claim == nil {
		claims, err := h.claimsOf(ctx, s)
		claims = slices.DeleteFunc(claims, func(c lookup.Claim) bool { return !paused(c) })
		if len(claims) > 0 {
			holds = append(holds, fmt.Sprintf("%d of its claims have a pause of their own: run `axle rollout resume %s`", len(claims), argument(claims[0])))
		}
		return holds, err
	}
	claim := *s.Claim
	if s.Environment != nil && paused(s.Environment) {
		holds = append(holds, fmt.Sprintf("its Environment is paused: run `axle rollout resume --environment %s`", s.Environment.Name))
	} else if s.Environment == nil && !paused(claim) && phaseOf(claim) == fleetv1alpha1.RolloutPaused {
		holds = append(holds, "its Environment is paused, which only an administrator can end")
	}
	if claim.GetAnnotations()[keys.AnnotationPaused] == "true" {
		holds = append(holds, "it has the annotation "+keys.AnnotationPaused+", which stops all changes")
	}
	if isUndone(claim) {
		holds = append(holds, fmt.Sprintf("its change was undone: run `axle rollout retry %s`", argument(claim)))
	}
	return holds, nil
}

// Retry tries the subject's undone changes again, and says which. It fails if there is none. What a
// person has undone is tried again only for that claim.
func (h Hub) Retry(ctx context.Context, s Subject) (string, error) {
	claims, err := h.claimsOf(ctx, s)
	if err != nil {
		return "", err
	}
	var failed, withdrawn []lookup.Claim
	for _, c := range claims {
		if change := c.GetAnnotations()[fleetv1alpha1.AnnotationUndo]; change != "" && change == lookup.Text(c.Unstructured, "status", "rollout", "change") {
			withdrawn = append(withdrawn, c)
		} else if isUndone(c) || c.XRDDefinesStatus("rollout") && xr.Condition(c.Unstructured, keys.Stalled).Reason == fleetv1alpha1.ReasonRolloutUndone {
			failed = append(failed, c)
		}
	}
	done, left := s.String()+" will try its undone change again", ""
	if s.Claim != nil {
		failed = append(failed, withdrawn...)
	} else if done = fmt.Sprintf("%d claims of %s will try their undone changes again", len(failed), s); len(withdrawn) > 0 {
		left = fmt.Sprintf("; %d were undone on request, and need a retry of their own: run `axle rollout retry %s`", len(withdrawn), argument(withdrawn[0]))
	}
	if len(failed) == 0 {
		return "", fmt.Errorf("%s has no undone change to try again%s", s, left)
	}
	return done + left, h.annotate(ctx, s.object(), map[string]any{
		fleetv1alpha1.AnnotationRetry: time.Now().UTC().Format(time.RFC3339Nano), fleetv1alpha1.AnnotationUndo: nil,
	})
}

// Undo returns the claim's copies to what they ran before its latest change, and says what it did.
func (h Hub) Undo(ctx context.Context, claim lookup.Claim) (string, error) {
	p, err := h.Progress(ctx, claim)
	switch {
	case err != nil:
		return "", err
	case claim.GetAnnotations()[keys.AnnotationPaused] == "true":
		return "", fmt.Errorf("%s has the annotation %s, which stops an undo too", claim, keys.AnnotationPaused)
	case p.Seen && p.Attempt != "" || p.Change != "" && claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] == p.Change:
		return "", fmt.Errorf("the latest change of %s is undone already, and an undo goes back one change only: to go further, edit the claim", claim)
	case !p.Seen:
		return "", fmt.Errorf("the hub has not seen the latest change of %s yet: try again", claim)
	case !p.Undoable:
		return "", fmt.Errorf("%s has no earlier state to go back to", claim)
	}
	done := fmt.Sprintf("change %d of %s is being undone", p.Number, claim)
	return done, h.annotate(ctx, claim.Unstructured, map[string]any{fleetv1alpha1.AnnotationUndo: p.Change})
}

func (h Hub) claimsOf(ctx context.Context, s Subject) (claims []lookup.Claim, _ error) {
	if s.Claim != nil {
		return []lookup.Claim{*s.Claim}, nil
	}
	for _, namespace := range s.Environment.ClaimNamespaces() {
		found, err := h.Claims(ctx, namespace)
		if err != nil {
			return nil, err
		}
		claims = append(claims, found...)
	}
	return claims, nil
}

func phaseOf(claim lookup.Claim) fleetv1alpha1.RolloutPhase {
	return fleetv1alpha1.RolloutPhase(lookup.Text(claim.Unstructured, "status", "rollout", "phase"))
}

func isUndone(claim lookup.Claim) bool {
	return phaseOf(claim) == fleetv1alpha1.RolloutUndoing || phaseOf(claim) == fleetv1alpha1.RolloutUndone
}

// argument is the claim as a command takes it.
func argument(claim lookup.Claim) string { return claim.Ref() + " -n " + claim.GetNamespace() }

func (h Hub) annotate(ctx context.Context, subject client.Object, annotations map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	return h.Patch(ctx, subject, client.RawPatch(types.MergePatchType, patch))
}
