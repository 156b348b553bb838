package converge

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// healthChecker reads the pods, Events and StorageClass that package health needs to judge a resource.
type healthChecker struct {
	observer *observer
	schedule *schedule
	memory   *diagnosis
	// patience is Options.Patience.
	patience time.Duration
}

// check returns the health of a resource that has its manifest.
func (c healthChecker) check(ctx context.Context, s *spec, o observation, rule *health.Rule) (Health, error) {
	if name, ok := health.AwaitsConsumer(o.live); ok && rule == nil {
		classes, err := c.observer.listAndWatch(ctx, byName(storageClasses.Ref("", name)).Scope, nil)
		if err != nil || slices.ContainsFunc(classes, health.BindsLate) {
			return Health{State: Healthy}, err
		}
	}
	asked := s.manifest
	if !s.Update {
		asked = o.live.Object // The holder has no say in the resource's spec.
	}
	verdict, err := c.diagnose(ctx, o, s.manager, health.Judge(o.live, asked, rule))
	if s.Withheld {
		return Health{HealthState(verdict.State), verdict.Summary}, err
	}
	return Health{HealthState(verdict.State), verdict.Message}, err
}

// diagnose replaces the verdict on a resource that has been unhealthy for a while with the cause that its
// pods or its Events show, if they show one.
func (c healthChecker) diagnose(ctx context.Context, o observation, manager string, verdict health.Verdict) (health.Verdict, error) {
	unhealthy := verdict.State != health.Healthy
	if o.ref.Kind.GroupVersionResource == pods && unhealthy {
		cause, found := health.FromPod(o.live)
		return c.memory.stableVerdict(cause, found, verdict), nil
	}
	selector, suspect := health.PodsToInspect(o.live, verdict)
	warnings, unprovisioned := health.ProvisionerEvents(o.live)
	generation := max(o.live.GetGeneration(), 1) // Services and volume claims have none.
	if !suspect && (!unprovisioned || !unhealthy) {
		*c.memory = diagnosis{generation: generation}
		return verdict, nil
	}
	changedAt := lastApplyTime(o.live, manager)
	if due := c.memory.markUnhealthy(generation, changedAt, c.schedule.start).Add(c.patience); c.schedule.start.Before(due) {
		if !c.observer.delegated() {
			c.schedule.requeueAt(due)
		}
		return verdict, nil
	}

	eventsMatching := func(fields string) ([]*unstructured.Unstructured, error) {
		return c.observer.listAndWatch(ctx, cluster.Scope{Resource: events, Namespace: o.ref.Namespace, Fields: fields}, nil)
	}
	if unprovisioned {
		all, err := eventsMatching(warnings)
		if err != nil {
			return verdict, err
		}
		cause, found := health.FromWarnings(verdict, all, changedAt)
		return c.memory.stableVerdict(cause, found, verdict), nil
	}
	itsPods, err := c.observer.listAndWatch(ctx, cluster.Scope{Resource: pods, Namespace: o.ref.Namespace, Labels: selector}, health.TrimPod)
	if err != nil {
		return verdict, err
	}
	cause, found := health.FromPods(o.live, itsPods)
	if refusals, ok := health.FailedCreateEvents(o.live); ok && !found {
		all, err := eventsMatching(refusals)
		if err != nil {
			return verdict, err
		}
		cause, found = health.FromEvents(all, itsPods, changedAt)
	}
	return c.memory.stableVerdict(cause, found, verdict), nil
}

// diagnosis is what is known of a resource's ill health.
type diagnosis struct {
	// generation is the last that was judged, and zero before the first.
	generation int64
	// unhealthySince is when that generation was first seen not to be healthy, or zero.
	unhealthySince time.Time
	cause          health.Cause
}

// markUnhealthy notes that a generation, which was applied at changedAt, is unhealthy now. It returns since when.
func (d *diagnosis) markUnhealthy(generation int64, changedAt, now time.Time) time.Time {
	switch {
	case d.generation == 0:
		// It may have been unhealthy since long before this engine started. ChangedAt is rounded down to the second.
		if d.unhealthySince = changedAt.Add(time.Second); d.unhealthySince.After(now) {
			d.unhealthySince = now
		}
	case d.unhealthySince.IsZero() || d.generation != generation:
		d.unhealthySince, d.cause = now, health.Cause{}
	}
	d.generation = generation
	return d.unhealthySince
}

// stableVerdict returns the first wording of a cause for as long as that cause lasts, so that the report
// does not change with the kubelet's wording. If no cause was found, it returns otherwise.
func (d *diagnosis) stableVerdict(cause health.Cause, found bool, otherwise health.Verdict) health.Verdict {
	if cause.Key != d.cause.Key {
		d.cause = cause
	}
	if !found {
		return otherwise
	}
	return d.cause.Verdict
}

// lastApplyTime is when the resource was created or last written by manager, by its cluster's clock.
func lastApplyTime(live *unstructured.Unstructured, manager string) time.Time {
	last := live.GetCreationTimestamp().Time
	for _, m := range compare.Managers(live.Object) {
		if m.Name == manager && m.Time.After(last) {
			last = m.Time
		}
	}
	return last
}
