package claim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const (
	maxVerdictsListed = 20
	maxRecordsListed  = 5
)

// detailsMemo spares a pass the making of a claim's details, which are its status.axle.
type detailsMemo struct {
	pace
	// from and records are what they were last made from, beside the outlines of the copies.
	from    sources
	records []fleetv1alpha1.ReportedRecord
}

type sources struct {
	fleetVersion uint64
	gate         gate
	copies       int
	decided      bool
}

// A gate is where a revision waits. The rest of an Environment's status speaks of other teams' claims
// too, and changes with each of them.
type gate struct {
	candidate  string
	waitingFor fleetv1alpha1.Gate
}

// gatesOf returns the Environment's, by Composition.
func gatesOf(env *fleetv1alpha1.Environment) (gates map[string]gate) {
	for _, r := range env.Status.Revisions {
		if r.WaitingFor != "" {
			if gates == nil {
				gates = map[string]gate{}
			}
			gates[r.Composition] = gate{r.Candidate, r.WaitingFor}
		}
	}
	return gates
}

// addDetails brings the details in next up to date, and reports whether next is to be written. If the
// rest of it has changed they go along. A write for their sake alone waits, in the hope of that.
func (p *pass) addDetails(ctx context.Context, next map[string]any, records []fleetv1alpha1.RetainedResource, changed, reconciling bool) (write bool, _ error) {
	if p.kind.AuthorsStatus(fleetv1alpha1.ReportField) || !changed && p.claim.GetDeletionTimestamp() != nil {
		return changed, nil
	}
	m := &p.memo.details
	last, had := next[fleetv1alpha1.ReportField].(map[string]any)
	from, listed, outdated := p.sources(), reportedRecords(records), p.dropOldOutlines()
	if !changed && had && !outdated && !m.pending() && m.from == from && slices.Equal(m.records, listed) {
		return false, nil
	}
	if wait := m.next.Sub(p.now); !changed && wait > 0 {
		p.recheckIn(wait)
		return false, nil
	}

	report, whole, err := p.details(ctx, last, from.gate)
	if err != nil {
		return false, err
	}
	report.Retained = listed[:min(len(listed), maxRecordsListed)]
	report.Omitted.Retained = int32(len(listed) - len(report.Retained))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(report)
	if err != nil {
		return false, fmt.Errorf("encode the claim's details: %w", err)
	}
	m.from, m.records, next[fleetv1alpha1.ReportField] = from, listed, fields
	if had && sameDetails(last, fields) {
		m.withdraw()
		return changed, nil
	}

	hold := holdStep
	if !whole || p.queue.Busy() {
		hold = holdBusy
	} else if reconciling {
		hold = holdIdle
	}
	if wait := m.wait(p.now, hold); wait > 0 && !changed {
		p.recheckIn(wait)
		return false, nil
	}
	return true, nil
}

func (p *pass) sources() sources {
	from := sources{fleetVersion: p.fleetVersion, copies: len(p.copies), decided: p.decided}
	if p.policy() != nil {
		// The Environment's status may be a step behind the revision that has entered it.
		if g := gatesOf(p.env)[p.target.composition]; g.candidate != p.target.revision {
			from.gate = g
		}
	}
	return from
}

// details returns all but what is retained, and whether the cache had every resource.
func (p *pass) details(ctx context.Context, last map[string]any, g gate) (report *fleetv1alpha1.ClaimReport, whole bool, _ error) {
	report = &fleetv1alpha1.ClaimReport{}
	if p.decided {
		report.Environment, report.Candidate, report.WaitingFor = p.environmentName(), g.candidate, g.waitingFor
		if p.rollout != nil {
			report.ObservedMetadata = xr.MetadataDigest(p.claim, p.rollout.undone())
		}
		p.explain(report)
	} else {
		// A pass that stopped early keeps what an earlier one knew. What cannot be read is left out.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(last, report)
		report.Environment = cmp.Or(p.environmentName(), report.Environment)
	}
	report.Authored = slices.DeleteFunc([]string{"placement", "rollout"}, func(field string) bool { return !p.kind.AuthorsStatus(field) })

	all, whole, err := p.outlines(ctx)
	spokes := report.Omitted.Spokes
	report.Resources, report.Omitted = all.Cut()
	report.Omitted.Spokes = spokes
	return report, whole, err
}

func (p *pass) explain(report *fleetv1alpha1.ClaimReport) {
	if !p.placed {
		return
	}
	request := p.request()
	request.State = func(spoke string) string { return p.states[spoke] }
	verdicts := placement.ExplainWithin(request)
	for _, v := range placement.Sample(verdicts, maxVerdictsListed) {
		report.Spokes = append(report.Spokes, fleetv1alpha1.ReportedSpoke{
			Spoke: v.Spoke, Outcome: string(v.Outcome), Score: v.Score, Reason: claimtree.Clip(v.Reason, maxDetail),
		})
	}
	report.Shortage, report.Omitted.Spokes = p.decision.Shortage, int32(len(verdicts)-len(report.Spokes))
}

func reportedRecords(records []fleetv1alpha1.RetainedResource) (listed []fleetv1alpha1.ReportedRecord) {
	for i := range records {
		s := &records[i].Spec
		listed = append(listed, fleetv1alpha1.ReportedRecord{
			Name: records[i].Name, Spoke: s.Spoke, Resource: s.Resource, Cause: s.Cause, Data: claimtree.Clip(s.Data, maxDetail), Action: s.Action,
		})
	}
	return listed
}

// sameDetails overlooks how many spokes are left out, or each spoke that joins a large Environment
// would cost a write for every claim there.
func sameDetails(last, next map[string]any) bool {
	was, _ := last["omitted"].(map[string]any)
	is, _ := next["omitted"].(map[string]any)
	if was["spokes"] != nil && is["spokes"] != nil {
		next, is = maps.Clone(next), maps.Clone(is)
		next["omitted"], is["spokes"] = is, was["spokes"]
	}
	return reflect.DeepEqual(last, next)
}
