package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

// Revision is where one Composition stands in one Environment.
type Revision struct {
	Environment            string `json:"environment"`
	fleetv1.RevisionStatus `json:",inline"`
}

// Revisions are sorted by Composition, and then in the order of promotion.
type Revisions []Revision

// ListRevisions returns the revisions of one Environment or, for "", of all. A user who may not read
// Environments gets those of their claims in the namespace, which may be "" too.
func ListRevisions(ctx context.Context, h hubclient.Client, namespace, environment string) (Revisions, error) {
	all, err := listEnvironments(ctx, h, environment)
	if apierrors.IsForbidden(err) {
		claims, err := ListClaims(ctx, h, namespace, environment)
		return claims.revisions(), err
	}
	revisions := Revisions{}
	for _, env := range all {
		for _, s := range env.Status.Revisions {
			if environment == "" || env.Name == environment {
				revisions = append(revisions, Revision{env.Name, s})
			}
		}
	}
	slices.SortStableFunc(revisions, func(a, b Revision) int { return cmp.Compare(a.Composition, b.Composition) })
	return revisions, err
}

// revisionStates are sorted from best to worst. A revision has the worst state of its claims.
var revisionStates = []fleetv1.RevisionState{
	fleetv1.RevisionHealthy, fleetv1.RevisionProgressing, fleetv1.RevisionUnhealthy, fleetv1.RevisionUndone,
}

var gateMessages = map[fleetv1.Gate]string{
	fleetv1.GateUpstream: "must become Healthy in the Environment before this one",
	fleetv1.GateSoak:     "must stay Healthy for longer in the Environment before this one",
	fleetv1.GateApproval: "waits for `axle promote`",
	fleetv1.GateResume:   "waits for `axle rollout resume`",
}

// revisions groups the claims by the revision that they run. The state and message cover these claims
// only, whereas those in an Environment's status cover every team's.
func (cs Claims) revisions() Revisions {
	revisions := Revisions{}
	for _, c := range cs {
		report := c.claim.Report()
		if c.Rollout == "" || report == nil {
			continue
		}
		r := Revision{c.Environment, fleetv1.RevisionStatus{
			Composition: field.Text(c.claim.Object, "spec", "compositionRef", "name"), Current: c.Revision,
			State: c.revisionState(), Candidate: report.Candidate, WaitingFor: report.WaitingFor,
		}}
		if r.Candidate != "" {
			r.Message = r.Candidate + " " + cmp.Or(gateMessages[r.WaitingFor], "waits")
		} else if r.State != fleetv1.RevisionHealthy {
			r.Message = c.claim.String() + ": " + cmp.Or(c.Message, string(c.Rollout))
		}
		i := slices.IndexFunc(revisions, func(other Revision) bool { return other.Environment == r.Environment && other.Current == r.Current })
		if i < 0 {
			revisions = append(revisions, r)
		} else if slices.Index(revisionStates, r.State) > slices.Index(revisionStates, revisions[i].State) {
			revisions[i] = r
		}
	}
	slices.SortStableFunc(revisions, func(a, b Revision) int { return cmp.Compare(a.Composition, b.Composition) })
	return revisions
}

func (c Claim) revisionState() fleetv1.RevisionState {
	switch {
	case c.Rollout == fleetv1.RolloutUndoing || c.Rollout == fleetv1.RolloutUndone:
		return fleetv1.RevisionUndone
	case c.Rollout == fleetv1.RolloutComplete && c.Healthy == metav1.ConditionTrue:
		return fleetv1.RevisionHealthy
	case c.Rollout == fleetv1.RolloutComplete && c.Healthy == metav1.ConditionFalse:
		return fleetv1.RevisionUnhealthy
	}
	return fleetv1.RevisionProgressing
}

func (rs Revisions) Print(p output.Printer) {
	if len(rs) == 0 {
		p.Line("No revisions: they are followed only in Environments that have a spec.rollout.")
		return
	}
	p.Header("COMPOSITION", "ENVIRONMENT", "CURRENT", "STATE", "CANDIDATE", "WAITING FOR", "MESSAGE")
	for _, r := range rs {
		p.Row(r.Composition, r.Environment, r.Current, output.State(r.State), r.Candidate, output.Warn.Of(r.WaitingFor), r.Message)
	}
}

// inPromotionOrder puts each Environment after the one that it follows.
func inPromotionOrder(all fleetv1.Environments) fleetv1.Environments {
	depth := make(map[string]int, len(all))
	for i := range all {
		for e := all.Named(all[i].After()); e != nil && depth[all[i].Name] < len(all); e = all.Named(e.After()) {
			depth[all[i].Name]++
		}
	}
	return slices.SortedFunc(slices.Values(all), func(a, b fleetv1.Environment) int {
		return cmp.Or(depth[a.Name]-depth[b.Name], cmp.Compare(a.Name, b.Name))
	})
}

// listEnvironments returns all Environments in the order of promotion. It fails if the one that was
// asked for does not exist.
func listEnvironments(ctx context.Context, h hubclient.Client, asked string) (fleetv1.Environments, error) {
	all, err := h.Environments(ctx)
	if err == nil && asked != "" && all.Named(asked) == nil {
		return nil, fmt.Errorf("there is no Environment %s", asked)
	}
	return inPromotionOrder(all), err
}
