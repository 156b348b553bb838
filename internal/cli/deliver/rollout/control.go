// Package rollout follows and controls rollouts. progress.go says how far a claim's change has come,
// control.go pauses, resumes, retries and undoes it, and promote.go approves a revision for an Environment.
//
// It sets only fields and annotations that a user could set with kubectl. The hub does the rest.
package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A Subject is what is paused, resumed or retried: a claim, or a whole Environment.
type Subject struct {
	// Claim is nil for an Environment. Environment is nil for a claim if the user may not read Environments.
	Claim       *hubclient.Claim
	Environment *fleetv1.Environment
}

// EnvironmentSubject returns the Environment of that name. It fails if that has no rollouts.
func EnvironmentSubject(ctx context.Context, h hubclient.Client, name string) (Subject, error) {
	env, err := getEnvironment(ctx, h, name)
	return Subject{Environment: env}, err
}

// ClaimSubject returns the claim with its Environment. It fails if the claim has no rollouts.
func ClaimSubject(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (Subject, error) {
	env, err := environmentOf(ctx, h, claim)
	if apierrors.IsForbidden(err) {
		_, err = GetProgress(ctx, h, claim) // The claim's status also shows whether it has rollouts.
	}
	return Subject{Claim: &claim, Environment: env}, err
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

func claimsOf(ctx context.Context, h hubclient.Client, s Subject) (claims []hubclient.Claim, _ error) {
	if s.Claim != nil {
		return []hubclient.Claim{*s.Claim}, nil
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

// getEnvironment fails if the Environment has no rollouts.
func getEnvironment(ctx context.Context, h hubclient.Client, name string) (*fleetv1.Environment, error) {
	env := &fleetv1.Environment{}
	if err := h.Get(ctx, client.ObjectKey{Name: name}, env); err != nil {
		return nil, err
	}
	return env, requireRollouts(env)
}

func requireRollouts(env *fleetv1.Environment) error {
	if env.Spec.Rollout == nil {
		return fmt.Errorf("every change reaches Environment %s at once, since it has no spec.rollout", env.Name)
	}
	return nil
}

// environmentOf returns the claim's Environment. It fails if that has no rollouts.
func environmentOf(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (*fleetv1.Environment, error) {
	all, err := h.Environments(ctx)
	if err != nil {
		return nil, err
	}
	env, err := all.ForNamespace(claim.GetNamespace())
	if err != nil {
		return nil, err
	} else if env == nil {
		return nil, fmt.Errorf("%s has no rollouts, since its namespace is in no Environment", claim)
	}
	return env, requireRollouts(env)
}

func paused(o metav1.Object) bool {
	return o.GetAnnotations()[fleetv1.AnnotationRolloutPaused] == "true"
}

// Pause starts no further wave, and says what it did.
func Pause(ctx context.Context, h hubclient.Client, s Subject) (string, error) {
	if paused(s.object()) {
		return s.String() + " was paused already", nil
	}
	return s.String() + " is paused", annotate(ctx, h, s.object(), map[string]any{fleetv1.AnnotationRolloutPaused: "true"})
}

// Resume ends a Pause of the same subject, and says what else stops its rollouts. It fails if the subject is not paused.
func Resume(ctx context.Context, h hubclient.Client, s Subject) (string, error) {
	claims, err := claimsOf(ctx, h, s)
	if err != nil {
		return "", err
	}
	done, err := planResume(s, claims)
	if err != nil {
		return "", err
	}
	return done, annotate(ctx, h, s.object(), map[string]any{fleetv1.AnnotationRolloutPaused: nil})
}

// planResume returns the message for a resume, or an error if there is no pause to end.
func planResume(s Subject, claims []hubclient.Claim) (string, error) {
	others := otherBlockers(s, claims)
	if !paused(s.object()) {
		return "", errors.New(strings.Join(append([]string{s.String() + " is not paused by `axle rollout pause`"}, others...), "; "))
	}
	done := s.String() + " is resumed"
	if len(others) > 0 {
		done += ", but " + strings.Join(others, "; ")
	}
	return done, nil
}

// otherBlockers says what stops the subject's rollouts, apart from its own pause.
func otherBlockers(s Subject, claims []hubclient.Claim) (blockers []string) {
	if s.Claim == nil {
		claims = slices.DeleteFunc(slices.Clone(claims), func(c hubclient.Claim) bool { return !paused(c) })
		if len(claims) > 0 {
			blockers = append(blockers, fmt.Sprintf("%d of its claims have a pause of their own: run `axle rollout resume %s`", len(claims), hubclient.Argument(claims[0].Unstructured)))
		}
		return blockers
	}
	claim := *s.Claim
	if s.Environment != nil && paused(s.Environment) {
		blockers = append(blockers, fmt.Sprintf("its Environment is paused: run `axle rollout resume --environment %s`", s.Environment.Name))
	} else if s.Environment == nil && !paused(claim) && phaseOf(claim) == fleetv1.RolloutPaused {
		blockers = append(blockers, "its Environment is paused, which only an administrator can end")
	}
	if claim.GetAnnotations()[keys.AnnotationPaused] == "true" {
		blockers = append(blockers, "it has the annotation "+keys.AnnotationPaused+", which stops all changes")
	}
	if isUndone(claim) {
		blockers = append(blockers, fmt.Sprintf("its change was undone: run `axle rollout retry %s`", hubclient.Argument(claim.Unstructured)))
	}
	return blockers
}

// Retry tries the subject's undone changes again, and says which. It fails if there is none. A change that a
// user has undone is retried only by naming its claim, and not its Environment.
func Retry(ctx context.Context, h hubclient.Client, s Subject) (string, error) {
	claims, err := claimsOf(ctx, h, s)
	if err != nil {
		return "", err
	}
	done, err := planRetry(s, claims)
	if err != nil {
		return "", err
	}
	return done, annotate(ctx, h, s.object(), map[string]any{
		fleetv1.AnnotationRetry: time.Now().UTC().Format(time.RFC3339Nano), fleetv1.AnnotationUndo: nil,
	})
}

// planRetry returns the message for a retry, or an error if no change is undone.
func planRetry(s Subject, claims []hubclient.Claim) (string, error) {
	var failed, undoneByUser []hubclient.Claim
	for _, c := range claims {
		if change := c.GetAnnotations()[fleetv1.AnnotationUndo]; change != "" && change == field.Text(c.Object, "status", "rollout", "change") {
			undoneByUser = append(undoneByUser, c)
		} else if isUndone(c) || c.XRDDefinesStatus("rollout") && xr.Condition(c.Unstructured, keys.Stalled).Reason == fleetv1.ReasonRolloutUndone {
			failed = append(failed, c)
		}
	}
	done, left := s.String()+" will try its undone change again", ""
	if s.Claim != nil {
		failed = append(failed, undoneByUser...)
	} else if done = fmt.Sprintf("%d claims of %s will try their undone changes again", len(failed), s); len(undoneByUser) > 0 {
		left = fmt.Sprintf("; %d were undone on request, and need a retry of their own: run `axle rollout retry %s`", len(undoneByUser), hubclient.Argument(undoneByUser[0].Unstructured))
	}
	if len(failed) == 0 {
		return "", fmt.Errorf("%s has no undone change to try again%s", s, left)
	}
	return done + left, nil
}

// Undo returns the claim's copies to what they ran before its latest change, and says what it did.
func Undo(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (string, error) {
	p, err := GetProgress(ctx, h, claim)
	if err == nil {
		err = checkUndoable(claim, p)
	}
	if err != nil {
		return "", err
	}
	done := fmt.Sprintf("change %d of %s is being undone", p.Number, claim)
	return done, annotate(ctx, h, claim.Unstructured, map[string]any{fleetv1.AnnotationUndo: p.Change})
}

func checkUndoable(claim hubclient.Claim, p Progress) error {
	switch {
	case claim.GetAnnotations()[keys.AnnotationPaused] == "true":
		return fmt.Errorf("%s has the annotation %s, which stops an undo too", claim, keys.AnnotationPaused)
	case p.Seen && p.Attempt != "" || p.Change != "" && claim.GetAnnotations()[fleetv1.AnnotationUndo] == p.Change:
		return fmt.Errorf("the latest change of %s is undone already, and an undo goes back one change only: to go further, edit the claim", claim)
	case !p.Seen:
		return fmt.Errorf("the hub has not seen the latest change of %s yet: try again", claim)
	case !p.Undoable:
		return fmt.Errorf("%s has no earlier state to go back to", claim)
	}
	return nil
}

func phaseOf(claim hubclient.Claim) fleetv1.RolloutPhase {
	return fleetv1.RolloutPhase(field.Text(claim.Object, "status", "rollout", "phase"))
}

func isUndone(claim hubclient.Claim) bool {
	return phaseOf(claim) == fleetv1.RolloutUndoing || phaseOf(claim) == fleetv1.RolloutUndone
}

func annotate(ctx context.Context, h hubclient.Client, subject client.Object, annotations map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	return h.Patch(ctx, subject, client.RawPatch(types.MergePatchType, patch))
}
