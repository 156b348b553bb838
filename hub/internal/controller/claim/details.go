package claim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A claim's details are its status.axle. They repeat what the commands show of cluster-scoped
// resources, for those who may read only the claim's namespace.

const (
	maxVerdictsListed = 20
	maxRetainedListed = 5
)

// detailsRate bounds the writes that are made for the details alone.
var detailsRate = pace.Rate{Interval: time.Second, MaxInterval: time.Minute}

// A detailsMemory paces the writes of a claim's details, and spares making them when no input has changed.
type detailsMemory struct {
	pacer pace.Pacer
	// notBefore is when details that are held back are next worth making.
	notBefore time.Time
	// inputs and retained are what the details were last made from, beside the outlines of the copies.
	inputs   detailsInputs
	retained []fleetv1alpha1.ReportedRecord
}

// wait returns zero once changed details have lasted for hold and the rate allows a write, and otherwise
// when to ask again. That is sooner than a long hold ends, since the reason for it may end first.
func (m *detailsMemory) wait(now time.Time, hold time.Duration) time.Duration {
	left := m.pacer.Hold(now, hold)
	wait := max(min(left, max(m.pacer.HeldFor(now), shortHold)), m.pacer.Throttle(now, 1))
	m.notBefore = now.Add(wait)
	return wait
}

// release notes that the stored details are up to date.
func (m *detailsMemory) release() {
	m.pacer.Release()
	m.notBefore = time.Time{}
}

// wrote notes a write of the status. It counts against the rate only if the details alone were its reason.
func (m *detailsMemory) wrote(now time.Time, alone bool) {
	if alone {
		m.pacer.Wrote(now, detailsRate)
	}
	m.release()
}

type detailsInputs struct {
	fleetVersion uint64
	gate         gate
	copies       int
	planComplete bool
}

// A gate is a revision that waits to enter an Environment, and what for. Claims depend on no other part
// of the Environment's status, which changes with every other team's claims.
type gate struct {
	candidate  string
	waitingFor fleetv1alpha1.Gate
}

// gatesOf returns the Environment's gates, by Composition.
func gatesOf(env *fleetv1alpha1.Environment) map[string]gate {
	gates := map[string]gate{}
	for _, r := range env.Status.Revisions {
		if r.WaitingFor != "" {
			gates[r.Composition] = gate{r.Candidate, r.WaitingFor}
		}
	}
	return gates
}

// gateOf returns the gate at which the next revision of the claim's Composition waits, if any.
func gateOf(p *plan) gate {
	if p.hasRolloutPolicy() {
		// The Environment's status may still show the revision that has just entered.
		if g := gatesOf(p.env)[p.target.composition]; g.candidate != p.target.revision {
			return g
		}
	}
	return gate{}
}

// A detailsUpdate is a status that is ready but for its details.
type detailsUpdate struct {
	status   map[string]any
	retained []fleetv1alpha1.RetainedResource
	// alongWithStatus is whether the rest of the status has changed, so that it is written anyway.
	alongWithStatus bool
	reconciling     bool
	load            load
}

// hold returns how long changed details must last to be written alone.
func (d detailsUpdate) hold(outlinesComplete bool) time.Duration {
	switch {
	case !outlinesComplete || d.load.queued:
		return busyHold
	case d.reconciling:
		return idleHold
	default:
		return shortHold
	}
}

// updateDetails puts the present details into the status, and reports whether to write it now. A write
// for the details alone is put off for the returned time, in the hope that another will carry them.
func (r *reporter) updateDetails(ctx context.Context, s *snapshot, p *plan, m *detailsMemory, d detailsUpdate) (write bool, wait time.Duration, _ error) {
	last, had := d.status[fleetv1alpha1.ReportField].(map[string]any)
	inputs := detailsInputs{fleetVersion: s.fleetVersion, gate: gateOf(p), copies: len(s.copies.list), planComplete: p.complete}
	retained := reportedRecords(d.retained)
	outdated := dropOldOutlines(s.copies, r.index.takeStaleOutlines(s.key()), s.now)
	if !d.alongWithStatus {
		if had && !outdated && !m.pacer.Holding() && m.inputs == inputs && slices.Equal(m.retained, retained) {
			return false, 0, nil
		}
		if wait := m.notBefore.Sub(s.now); wait > 0 {
			return false, wait, nil
		}
	}

	resources, complete, err := readOutlines(ctx, r.store, s.copies.list, s.now)
	if err != nil {
		return false, 0, err
	}
	next, err := runtime.DefaultUnstructuredConverter.ToUnstructured(claimDetails(s, p, last, resources, retained))
	if err != nil {
		return false, 0, fmt.Errorf("encode the claim's details: %w", err)
	}
	m.inputs, m.retained, d.status[fleetv1alpha1.ReportField] = inputs, retained, next
	if had && sameDetails(last, next) {
		m.release()
		return d.alongWithStatus, 0, nil
	}
	if wait := m.wait(s.now, d.hold(complete)); wait > 0 && !d.alongWithStatus {
		return false, wait, nil
	}
	return true, 0, nil
}

// claimDetails returns the details. Without a complete plan, what the plan would give is kept from the last ones.
func claimDetails(s *snapshot, p *plan, last map[string]any, resources claimtree.Outline, retained []fleetv1alpha1.ReportedRecord) *fleetv1alpha1.ClaimReport {
	report := &fleetv1alpha1.ClaimReport{}
	if p.complete {
		g := gateOf(p)
		report.Candidate, report.WaitingFor = g.candidate, g.waitingFor
		if p.rollout != nil {
			report.ObservedMetadata = xr.MetadataDigest(s.claim, p.rollout.undone())
		}
		if p.placement.placed {
			report.Shortage = p.placement.Shortage
			report.Spokes, report.Omitted.Spokes = reportedSpokes(s, &p.placement)
		}
	} else {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(last, report) // What cannot be read is left out.
	}
	report.Environment = cmp.Or(p.environmentName(), report.Environment)
	report.Authored = slices.DeleteFunc([]string{"placement", "rollout"}, func(name string) bool { return !s.kind.AuthorsStatus(name) })

	omittedSpokes := report.Omitted.Spokes
	report.Resources, report.Omitted = resources.Truncate()
	report.Retained = retained[:min(len(retained), maxRetainedListed)]
	report.Omitted.Spokes, report.Omitted.Retained = omittedSpokes, int32(len(retained)-len(report.Retained))
	return report
}

// reportedSpokes returns a sample of placement's verdicts, and how many it leaves out.
func reportedSpokes(s *snapshot, p *placementPlan) (listed []fleetv1alpha1.ReportedSpoke, omitted int32) {
	request := p.request(s)
	request.State = func(spoke string) string { return p.states[spoke] }
	verdicts := placement.ExplainForTeam(request)
	for _, v := range placement.Sample(verdicts, maxVerdictsListed) {
		listed = append(listed, fleetv1alpha1.ReportedSpoke{Spoke: v.Spoke, Outcome: string(v.Outcome), Score: v.Score, Reason: claimtree.Clip(v.Reason, maxDetail)})
	}
	return listed, int32(len(verdicts) - len(listed))
}

func reportedRecords(retained []fleetv1alpha1.RetainedResource) (listed []fleetv1alpha1.ReportedRecord) {
	for i := range retained {
		s := &retained[i].Spec
		listed = append(listed, fleetv1alpha1.ReportedRecord{
			Name: retained[i].Name, Spoke: s.Spoke, Resource: s.Resource, Cause: s.Cause, Data: claimtree.Clip(s.Data, maxDetail), Action: s.Action,
		})
	}
	return listed
}

// sameDetails ignores a change in how many spokes are left out. Otherwise each spoke that joins a large
// Environment would cost a write for every claim there.
func sameDetails(last, next map[string]any) bool {
	if was, is := field.Map(last, "omitted"), field.Map(next, "omitted"); was["spokes"] != nil && is["spokes"] != nil {
		next, is = maps.Clone(next), maps.Clone(is)
		next["omitted"], is["spokes"] = is, was["spokes"]
	}
	return reflect.DeepEqual(last, next)
}
