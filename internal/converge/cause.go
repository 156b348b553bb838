package converge

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/health"
)

var (
	pods   = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	events = schema.GroupVersionResource{Version: "v1", Resource: "events"}

	storageClasses = cluster.Kind{GroupVersionResource: schema.GroupVersionResource{Group: "storage.k8s.io", Version: "v1", Resource: "storageclasses"}}
)

// health judges the resource. One that has not been given this manifest is not healthy, however
// well the last one does.
func (p *pass) health(rule *health.Rule, problem *Problem) (Health, error) {
	switch current := p.verdict.current; {
	case p.live == nil && current:
		return p.spentHealth(), nil
	case p.live == nil && problem != nil:
		return Health{Missing, problem.Message}, nil
	case p.live == nil && p.verdict.deleted:
		return Health{Missing, p.ref.String() + " has been deleted"}, nil
	case p.live == nil:
		return Health{Missing, p.ref.String() + " does not exist"}, nil
	case current || p.live.GetDeletionTimestamp() != nil:
	case problem == nil:
		return Health{Progressing, "the latest change has not been applied yet"}, nil
	case problem.is(ApplyFailed):
		return Health{Progressing, problem.Message}, nil
	default:
		return Health{Degraded, problem.Message}, nil
	}

	if seen := p.observed; p.delegated() && seen != nil && seen.Current && seen.Problem == nil {
		if order, ok := p.order(seen); ok && order == 0 {
			return seen.Health, nil // The agent watches the pods too.
		}
	}
	verdict, err := p.judge(rule)
	if p.plan.Withheld {
		return Health{HealthState(verdict.State), verdict.Summary}, err
	}
	return Health{HealthState(verdict.State), verdict.Message}, err
}

// judge gives the verdict on a resource that has its manifest, and reads others where that takes them.
func (p *pass) judge(rule *health.Rule) (health.Verdict, error) {
	if name, ok := health.Unconsumed(p.live); ok && rule == nil {
		classes, err := p.collect(byName(storageClasses.Ref("", name)).Scope, nil)
		if err != nil || slices.ContainsFunc(classes, health.BindsLate) {
			return health.Verdict{State: health.Healthy}, err
		}
	}
	asked := p.plan.manifest
	if !p.plan.Update {
		asked = p.live.Object // The Object has no say in its spec.
	}
	return p.diagnose(health.Judge(p.live, asked, rule))
}

// diagnose asks the pods or the Events of a resource that has been unwell for a while what the matter is.
func (p *pass) diagnose(verdict health.Verdict) (health.Verdict, error) {
	m, generation := p.memory, max(p.live.GetGeneration(), 1) // Services and volume claims have none.
	if p.ref.Kind.GroupVersionResource == pods && verdict.State != health.Healthy {
		cause, found := health.FromPod(p.live)
		return p.settleOn(cause, found, verdict), nil
	}
	selector, suspect := health.Suspect(p.live, verdict)
	warnings, unprovisioned := health.Unprovisioned(p.live)
	suspect = suspect || unprovisioned && verdict.State != health.Healthy
	switch {
	case !suspect:
		m.unwellSince, m.cause = time.Time{}, health.Cause{}
	case m.generation == 0:
		// It may have been unwell since long before this engine started.
		if m.unwellSince = p.lastChange().Add(time.Second); m.unwellSince.After(p.start) {
			m.unwellSince = p.start
		}
	case m.unwellSince.IsZero() || m.generation != generation:
		m.unwellSince, m.cause = p.start, health.Cause{}
	}
	if m.generation = generation; !suspect {
		return verdict, nil
	}
	if due := m.unwellSince.Add(p.engine.opts.Patience); p.start.Before(due) {
		if !p.delegated() {
			p.at(due)
		}
		return verdict, nil
	}

	if unprovisioned {
		said, err := p.collect(cluster.Scope{Resource: events, Namespace: p.ref.Namespace, Fields: warnings}, nil)
		if err != nil {
			return verdict, err
		}
		cause, found := health.FromWarnings(verdict, said, p.lastChange())
		return p.settleOn(cause, found, verdict), nil
	}
	its, err := p.collect(cluster.Scope{Resource: pods, Namespace: p.ref.Namespace, Labels: selector}, health.TrimPod)
	if err != nil {
		return verdict, err
	}
	cause, found := health.FromPods(p.live, its)
	if selector, ok := health.RefusedPods(p.live); ok && !found {
		refusals, err := p.collect(cluster.Scope{Resource: events, Namespace: p.ref.Namespace, Fields: selector}, nil)
		if err != nil {
			return verdict, err
		}
		cause, found = health.FromEvents(refusals, its, p.lastChange())
	}
	return p.settleOn(cause, found, verdict), nil
}

// settleOn keeps the first words for a cause while it lasts.
func (p *pass) settleOn(cause health.Cause, found bool, otherwise health.Verdict) health.Verdict {
	if cause.Key != p.memory.cause.Key {
		p.memory.cause = cause
	}
	if !found {
		return otherwise
	}
	return p.memory.cause.Verdict
}

// lastChange is when the resource was created or last applied, to the second and by its cluster's clock.
func (p *pass) lastChange() time.Time {
	last := p.live.GetCreationTimestamp().Time
	for _, m := range compare.Managers(p.live.Object) {
		if m.Name == managerOf(p.plan.Name) && m.Time.After(last) {
			last = m.Time
		}
	}
	return last
}
