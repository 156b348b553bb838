package claim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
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

// updateDetails puts the present details into the status, and reports whether to write it now. Unless the
// rest of the status has changed, the write is put off for the returned time, in the hope that it will.
func (r *reporter) updateDetails(ctx context.Context, s *snapshot, p *plan, m *detailsMemory,
	status map[string]any, records []fleetv1alpha1.RetainedResource, restChanged, reconciling bool,
) (write bool, wait time.Duration, _ error) {
	last, had := status[fleetv1alpha1.ReportField].(map[string]any)
	inputs := detailsInputs{fleetVersion: s.fleetVersion, gate: gateOf(p), copies: len(s.copies.list), planComplete: p.complete}
	retained := reportedRecords(records)
	outdated := dropOldOutlines(s.copies, r.index.takeStaleOutlines(s.key()), s.now)
	if !restChanged {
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
	m.inputs, m.retained, status[fleetv1alpha1.ReportField] = inputs, retained, next
	if had && sameDetails(last, next) {
		m.release()
		return restChanged, 0, nil
	}
	hold := shortHold
	if !complete || r.load(s.now).queued {
		hold = busyHold
	} else if reconciling {
		hold = idleHold
	}
	if wait := m.wait(s.now, hold); wait > 0 && !restChanged {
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

// outlineLifetime is how long an outline is used that could go out of date without an event.
const outlineLifetime = time.Minute

// An outline lists a composite and all below it, as the cache had them.
type outline struct {
	entries claimtree.Outline
	// partial is whether it has a kind that was not in the cache.
	partial bool
	// expires is zero if only a change of the composite or of an Object can make it out of date.
	expires time.Time
}

// dropOldOutlines drops the outlines that are stale or have expired, and reports whether any copy is without one.
func dropOldOutlines(copies *copySet, stale sets.Set[types.NamespacedName], now time.Time) (missing bool) {
	for key := range stale {
		if c := copies.byKey[key]; c != nil {
			c.outline = nil
		}
	}
	for _, c := range copies.list {
		if o := c.outline; o != nil && !o.expires.IsZero() && !o.expires.After(now) {
			c.outline = nil
		}
		missing = missing || c.outline == nil
	}
	return missing
}

// nextOutlineExpiry returns the time until the first outline expires, or zero.
func nextOutlineExpiry(copies []*composite, now time.Time) (wait time.Duration) {
	for _, c := range copies {
		if c.outline != nil && c.outline.expires.After(now) {
			wait = pace.Sooner(wait, c.outline.expires.Sub(now))
		}
	}
	return wait
}

// readOutlines returns the outlines of all the copies as one, and whether the cache had every kind.
// It reads only the copies that have no complete outline.
func readOutlines(ctx context.Context, cache *store.Store, copies []*composite, now time.Time) (all claimtree.Outline, complete bool, err error) {
	complete = true
	for _, c := range copies {
		if c.outline == nil || c.outline.partial {
			if c.outline, err = readOutline(ctx, cache, c, now); err != nil {
				return nil, false, err
			}
		}
		all, complete = append(all, c.outline.entries...), complete && !c.outline.partial
	}
	return all, complete, nil
}

func readOutline(ctx context.Context, cache *store.Store, c *composite, now time.Time) (*outline, error) {
	o, onlyObjects := &outline{}, true
	read := func(_ context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		onlyObjects = onlyObjects && kind.GroupKind() == objectv1.ObjectKind.GroupKind()
		switch item, cached := cache.Peek(kind, key); {
		case !cached:
			o.partial = true
			return nil, claimtree.Unreadable("the hub has not read it")
		case item == nil:
			return nil, nil
		case compositeKey(item.Labels[keys.LabelComposite]) != c.key:
			// A Composition can list any name, and what is behind it may be another team's.
			return nil, claimtree.Unreadable("it was not composed for this claim")
		default:
			return item.Unstructured(), nil
		}
	}
	tree, err := claimtree.Read(ctx, read, c.decode())
	if err != nil {
		return nil, err
	}
	// This controller watches no composed kind but Object. A composite that is not Healthy reports only
	// its worst resource, so the others can change with no event.
	if o.partial || !onlyObjects && !c.healthy() {
		o.expires = now.Add(outlineLifetime)
	}
	o.entries, err = tree.Outline()
	return o, err
}
