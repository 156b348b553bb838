package steer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/holdings"
	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/xr"
	"github.com/axle-hub/axle/placement"
)

// Explanation is a claim's placement, spoke by spoke.
type Explanation struct {
	Environment string `json:"environment,omitempty"`
	// Placed is false for a claim without placement. The verdicts then say what placement would find.
	Placed   bool                `json:"placed"`
	Desired  int                 `json:"desired"`
	Shortage string              `json:"shortage,omitempty"`
	Spokes   []placement.Verdict `json:"spokes"`
}

// Explain makes the decision that the hub makes, from what the API holds now.
func (h Hub) Explain(ctx context.Context, claim lookup.Claim) (Explanation, error) {
	environments, err := h.Environments(ctx)
	if err != nil {
		return Explanation{}, err
	}
	var spokes kubernetesv1alpha1.ProviderConfigList
	if err := h.List(ctx, &spokes); err != nil {
		return Explanation{}, fmt.Errorf("list ProviderConfigs: %w", err)
	}
	own, err := claim.Kind.Placement(claim.Unstructured)
	if err != nil {
		return Explanation{}, err
	}
	q := placement.Request{Claim: xr.Identity(claim.Unstructured), Spokes: placement.SpokesOf(spokes.Items), Recorded: xr.ReadBinding(claim).Spokes, Now: time.Now()}
	if q.Rules, err = placement.RulesFor(environments, claim.GetNamespace(), own); err != nil {
		return Explanation{}, err
	}

	composites, err := h.Copies(ctx, claim)
	if err != nil {
		return Explanation{}, err
	}
	on := map[string]*unstructured.Unstructured{}
	for _, c := range composites {
		if spoke := lookup.SpokeOf(c); spoke != "" && on[spoke] == nil {
			on[spoke] = c
			q.Copies = append(q.Copies, placement.Copy{
				Spoke: spoke, Deleting: c.GetDeletionTimestamp() != nil, Created: c.GetCreationTimestamp().Time,
				Primary: c.GetName() == xr.ResourceRef(claim.Unstructured),
				Healthy: lookup.Condition(c, keys.Healthy).Status == metav1.ConditionTrue && lookup.Condition(c, keys.Synced).Status != metav1.ConditionFalse,
			})
		}
	}
	q.State = func(spoke string) string {
		held, herr := holdings.Of(ctx, h.Read, on[spoke])
		err = cmp.Or(err, herr)
		return held.State
	}

	decision, verdicts := placement.Explain(q)
	e := Explanation{Placed: q.Rules.Placed() || len(q.Copies) > 0, Desired: decision.Desired, Shortage: decision.Shortage, Spokes: verdicts}
	// RulesFor has refused a namespace that is in two.
	if env, _ := environments.ForNamespace(claim.GetNamespace()); env != nil {
		e.Environment = env.Name
	}
	return e, err
}
