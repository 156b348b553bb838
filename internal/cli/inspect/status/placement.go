package status

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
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

// Explain makes the decision that the hub makes, from what the API holds now. A user who may not
// read the spokes or Environments gets the hub's last decision, which names only spokes that the claim may reach or is on.
func Explain(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (Explanation, error) {
	e, err := decidePlacement(ctx, h, claim)
	if apierrors.IsForbidden(err) {
		return reportedPlacement(h, claim)
	}
	return e, err
}

// reportedPlacement reads the hub's last decision from the claim's status.
func reportedPlacement(h hubclient.Client, claim hubclient.Claim) (Explanation, error) {
	report := claim.Report()
	if report == nil {
		return Explanation{}, claim.NoReportError()
	}
	e := Explanation{
		Environment: report.Environment, Placed: len(report.Spokes) > 0 || report.Shortage != "",
		Shortage: report.Shortage, Spokes: []placement.Verdict{}, Omitted: report.Omitted.Spokes,
	}
	synced, stalled := xr.Condition(claim.Unstructured, keys.Synced), xr.Condition(claim.Unstructured, keys.Stalled)
	switch {
	case stalled.Status == metav1.ConditionTrue && stalled.Reason != fleetv1.ReasonRolloutUndone,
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

func decidePlacement(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (Explanation, error) {
	environments, err := h.Environments(ctx)
	if err != nil {
		return Explanation{}, err
	}
	var spokes spokev1.ProviderConfigList
	if err := h.List(ctx, &spokes); err != nil {
		return Explanation{}, fmt.Errorf("list ProviderConfigs: %w", err)
	}
	own, err := claim.Kind.Placement(claim.Unstructured)
	if err != nil {
		return Explanation{}, err
	}
	request := placement.Request{Claim: xr.Identity(claim.Unstructured), Spokes: placement.SpokesOf(spokes.Items), Recorded: xr.ReadBinding(claim).Spokes, Now: time.Now()}
	if request.Rules, err = placement.RulesFor(environments, claim.GetNamespace(), own); err != nil {
		return Explanation{}, err
	}

	composites, err := h.Copies(ctx, claim)
	if err != nil {
		return Explanation{}, err
	}
	copyOn := map[string]*unstructured.Unstructured{}
	for _, c := range composites {
		if spoke := xr.SpokeOf(c); spoke != "" && copyOn[spoke] == nil {
			copyOn[spoke] = c
			request.Copies = append(request.Copies, placement.Copy{
				Spoke: spoke, Deleting: c.GetDeletionTimestamp() != nil, Created: c.GetCreationTimestamp().Time,
				Primary: c.GetName() == xr.ResourceRef(claim.Unstructured),
				Healthy: xr.Condition(c, keys.Healthy).Status == metav1.ConditionTrue && xr.Condition(c, keys.Synced).Status != metav1.ConditionFalse,
			})
		}
	}
	request.State = func(spoke string) string {
		held, herr := descendants.Of(ctx, h.Read, copyOn[spoke])
		err = cmp.Or(err, herr)
		return held.State
	}

	decision, verdicts := placement.Explain(request)
	e := Explanation{Placed: request.Rules.Placed() || len(request.Copies) > 0, Desired: decision.Desired, Shortage: decision.Shortage, Spokes: verdicts}
	// RulesFor has refused a namespace that two Environments list.
	if env, _ := environments.ForNamespace(claim.GetNamespace()); env != nil {
		e.Environment = env.Name
	}
	return e, err
}

// Print prints a table of the spokes.
func (e Explanation) Print(p output.Printer, claim hubclient.Claim) {
	switch {
	case !e.Placed && len(e.Spokes) == 0:
		p.Line(claim, " has no placement, so its Composition names the spokes.")
		return
	case !e.Placed:
		p.Line(claim, " has no placement, so its Composition names the spokes. With `placement: {}` it would find:")
	case e.Shortage != "":
		p.Line(claim, ": ", output.Bad.Of(e.Shortage))
	}
	p.Header("SPOKE", "OUTCOME", "SCORE", "REASON")
	for _, verdict := range e.Spokes {
		score := ""
		if verdict.Score != nil {
			score = fmt.Sprint(*verdict.Score)
		}
		p.Row(verdict.Spoke, output.State(verdict.Outcome), score, verdict.Reason)
	}
	if e.Omitted > 0 {
		p.Line("And about ", e.Omitted, " more spokes, which the claim's status has no room for.")
	}
}
