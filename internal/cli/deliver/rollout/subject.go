package rollout

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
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
