package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
)

// Revision is where one Composition stands in one Environment.
type Revision struct {
	Environment                  string `json:"environment"`
	fleetv1alpha1.RevisionStatus `json:",inline"`
}

// Revisions are sorted by Composition, and then in the order of promotion.
type Revisions []Revision

// ListRevisions returns those of one Environment or, for "", of all. A person who may not read
// Environments gets those of their claims in the namespace, which may be "" too.
func ListRevisions(ctx context.Context, h lookup.Client, namespace, environment string) (Revisions, error) {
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

// revisionStates are in the order in which one claim's state outweighs another's.
var revisionStates = []fleetv1alpha1.RevisionState{
	fleetv1alpha1.RevisionHealthy, fleetv1alpha1.RevisionProgressing, fleetv1alpha1.RevisionUnhealthy, fleetv1alpha1.RevisionUndone,
}

var gateMessages = map[fleetv1alpha1.Gate]string{
	fleetv1alpha1.GateUpstream: "must become Healthy in the Environment before this one",
	fleetv1alpha1.GateSoak:     "must stay Healthy for longer in the Environment before this one",
	fleetv1alpha1.GateApproval: "waits for `axle promote`",
	fleetv1alpha1.GateResume:   "waits for `axle rollout resume`",
}

// revisions sums up the claims by the revision that they run. An Environment's own state and message
// speak of every team's claims, so these speak of the given ones alone.
func (cs Claims) revisions() Revisions {
	revisions := Revisions{}
	for _, c := range cs {
		report := c.claim.Report()
		if c.Rollout == "" || report == nil {
			continue
		}
		r := Revision{c.Environment, fleetv1alpha1.RevisionStatus{
			Composition: lookup.Text(c.claim.Unstructured, "spec", "compositionRef", "name"), Current: c.Revision,
			State: c.revisionState(), Candidate: report.Candidate, WaitingFor: report.WaitingFor,
		}}
		if r.Candidate != "" {
			r.Message = r.Candidate + " " + cmp.Or(gateMessages[r.WaitingFor], "waits")
		} else if r.State != fleetv1alpha1.RevisionHealthy {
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

func (c Claim) revisionState() fleetv1alpha1.RevisionState {
	switch {
	case c.Rollout == fleetv1alpha1.RolloutUndoing || c.Rollout == fleetv1alpha1.RolloutUndone:
		return fleetv1alpha1.RevisionUndone
	case c.Rollout == fleetv1alpha1.RolloutComplete && c.Healthy == metav1.ConditionTrue:
		return fleetv1alpha1.RevisionHealthy
	case c.Rollout == fleetv1alpha1.RolloutComplete && c.Healthy == metav1.ConditionFalse:
		return fleetv1alpha1.RevisionUnhealthy
	}
	return fleetv1alpha1.RevisionProgressing
}

// listEnvironments returns all of them in the order of promotion, and fails if one is asked for that is not there.
func listEnvironments(ctx context.Context, h lookup.Client, asked string) (fleetv1alpha1.Environments, error) {
	all, err := h.Environments(ctx)
	if err == nil && asked != "" && all.Named(asked) == nil {
		return nil, fmt.Errorf("there is no Environment %s", asked)
	}
	return inPromotionOrder(all), err
}

// Print prints a table.
func (rs Revisions) Print(s table.Printer) {
	if len(rs) == 0 {
		s.Line("No revisions: they are followed only in Environments that have a spec.rollout.")
		return
	}
	s.Header("COMPOSITION", "ENVIRONMENT", "CURRENT", "STATE", "CANDIDATE", "WAITING FOR", "MESSAGE")
	for _, r := range rs {
		s.Row(r.Composition, r.Environment, r.Current, State(r.State), r.Candidate, table.Warn.Of(r.WaitingFor), r.Message)
	}
}
