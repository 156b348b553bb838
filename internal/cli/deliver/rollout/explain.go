package rollout

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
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
	// Omitted is about how many further spokes the claim's status has no room for.
	Omitted int32 `json:"omitted,omitempty"`
}

// Explain makes the decision that the hub makes, from what the API holds now. A person who may not
// read that gets the hub's last decision, which names only spokes that the claim may reach or is on.
func (h Hub) Explain(ctx context.Context, claim lookup.Claim) (Explanation, error) {
	e, err := h.decide(ctx, claim)
	if !apierrors.IsForbidden(err) {
		return e, err
	}
	report := claim.Report()
	if report == nil {
		return Explanation{}, claim.NoReportError()
	}
	e = Explanation{
		Environment: report.Environment, Placed: len(report.Spokes) > 0 || report.Shortage != "",
		Shortage: report.Shortage, Spokes: []placement.Verdict{}, Omitted: report.Omitted.Spokes,
	}
	synced, stalled := xr.Condition(claim.Unstructured, keys.Synced), xr.Condition(claim.Unstructured, keys.Stalled)
	switch {
	case stalled.Status == metav1.ConditionTrue && stalled.Reason != fleetv1alpha1.ReasonRolloutUndone,
		synced.Status == metav1.ConditionFalse && !e.Placed && len(report.Resources) == 0:
		return Explanation{}, fmt.Errorf("the hub does not come as far as to place %s: %s", claim, synced.Message)
	case synced.Status == "":
		h.Warnf("the hub has not reported on the latest change of %s yet", claim)
	}
	if desired, _, _ := unstructured.NestedInt64(claim.Object, "status", "placement", "desired"); !claim.XRDDefinesStatus("placement") {
		e.Desired = int(desired)
	}
	for _, s := range report.Spokes {
		e.Spokes = append(e.Spokes, placement.Verdict{Spoke: s.Spoke, Outcome: placement.Outcome(s.Outcome), Score: s.Score, Reason: s.Reason})
	}
	return e, nil
}

func (h Hub) decide(ctx context.Context, claim lookup.Claim) (Explanation, error) {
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
		if spoke := xr.SpokeOf(c); spoke != "" && on[spoke] == nil {
			on[spoke] = c
			q.Copies = append(q.Copies, placement.Copy{
				Spoke: spoke, Deleting: c.GetDeletionTimestamp() != nil, Created: c.GetCreationTimestamp().Time,
				Primary: c.GetName() == xr.ResourceRef(claim.Unstructured),
				Healthy: xr.Condition(c, keys.Healthy).Status == metav1.ConditionTrue && xr.Condition(c, keys.Synced).Status != metav1.ConditionFalse,
			})
		}
	}
	q.State = func(spoke string) string {
		held, herr := descendants.Of(ctx, h.Read, on[spoke])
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
