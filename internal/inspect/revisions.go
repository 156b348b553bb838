package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/sheet"
)

// Revision is where one Composition stands in one Environment.
type Revision struct {
	Environment                  string `json:"environment"`
	fleetv1alpha1.RevisionStatus `json:",inline"`
}

// Revisions are sorted by Composition, and then in the order of promotion.
type Revisions []Revision

// ListRevisions returns those of one Environment or, for "", of all.
func ListRevisions(ctx context.Context, h lookup.Hub, environment string) (Revisions, error) {
	all, err := environments(ctx, h, environment)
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

// environments returns all of them in the order of promotion, and fails if one is asked for that is not there.
func environments(ctx context.Context, h lookup.Hub, asked string) (fleetv1alpha1.Environments, error) {
	all, err := h.Environments(ctx)
	if err == nil && asked != "" && all.Named(asked) == nil {
		return nil, fmt.Errorf("there is no Environment %s", asked)
	}
	return inPromotionOrder(all), err
}

// Write prints a table.
func (rs Revisions) Write(s sheet.Sheet) {
	if len(rs) == 0 {
		s.Line("No revisions: they are followed only in Environments that have a spec.rollout.")
		return
	}
	s.Header("COMPOSITION", "ENVIRONMENT", "CURRENT", "STATE", "CANDIDATE", "WAITING FOR", "MESSAGE")
	for _, r := range rs {
		s.Row(r.Composition, r.Environment, r.Current, State(r.State), r.Candidate, sheet.Warn.Of(r.WaitingFor), r.Message)
	}
}
