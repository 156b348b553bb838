package converge

import (
	"context"
	"errors"

	"github.com/axle-hub/axle/internal/converge/mark"
)

// maxAttempts bounds the writes of one reconcile to a resource that others keep changing. Without
// interference it takes up to seven: to find the resource there, take over fields, remove obstacles and apply.
const maxAttempts = 9

// sync finds the resource and brings it in line with the manifest, as far as the policies allow. It returns
// how the resource stands afterwards, and the problem that is in the way.
func (r *reconciler) sync(ctx context.Context, res *resource, restarts *restarter) (a assessment, problem *Problem, err error) {
	if err := res.find(ctx, r.schedule, &r.memory.lagSince); err != nil {
		return a, nil, err
	}
	defer res.watchIfUnlabelled()

	m, retry := &r.memory.writes, &r.memory.writes.retry
	drift := &driftTracker{spec: res.spec, ref: res.ref, opts: r.opts, schedule: r.schedule, log: &r.memory.drift, contest: &m.contest}
	w := &writer{
		resource: res, spec: res.spec, client: r.observer.client, memory: m, peers: r.peers, log: r.opts.Log,
		repaired: drift.repaired, progress: writeProgress{unfinished: m.patched},
	}
	for attempt := 1; ; attempt++ {
		if problem, foreign := checkForeignOwner(res.spec, res.observation); foreign {
			if problem.is(HeldByAnotherNamespace) {
				res.live = nil // The report must show nothing of it.
			}
			return assessment{current: problem == nil}, problem, nil
		}
		if a, err = observeAndAssess(ctx, res, m); err != nil {
			return a, nil, err
		}
		drift.record(a, res.secrets)

		need := decideWrite(res.spec, res.live, a, w.progress, m.patched)
		if need == noWrite && w.schemaHasChanged(ctx, a, r.schedule) {
			need = deliver
		}
		if res.observer.readOnly || need == noWrite || need == repair && !drift.mayRepair(a) {
			*retry = writeRetry{}
			return a, drift.contested(a), nil
		}
		if retry.waiting(res.observer, r.schedule, writeInputs(res, retry.refusal)) {
			problem, err = retry.problem()
			return a, problem, err
		}
		plan := applyPlan{assessment: a}
		if plan.restart, err = restarts.beforeApply(ctx, a); err != nil {
			return a, nil, err
		}
		err = w.write(ctx, plan)
		if err == nil || errors.Is(err, errChanged) && attempt < maxAttempts {
			continue
		}
		if _, reading := errors.AsType[readError](err); !reading {
			refused := asRefusal(err)
			problem, err = retry.fail(res.observer, r.schedule, refused, writeInputs(res, refused))
		}
		return a, problem, err
	}
}

// observeAndAssess makes the reads that an assessment needs, and assesses the resource.
func observeAndAssess(ctx context.Context, res *resource, m *writeMemory) (assessment, error) {
	spec, h, o := res.spec, res.history, res.observer
	if isLaterJob(spec, res.live) {
		res.live = nil
	}
	if res.live == nil {
		return assessAbsent(spec, h), nil
	}
	autoscaled, err := isAutoscaled(ctx, o, spec, res.observation)
	if err != nil {
		return assessment{}, err
	}
	a := assess(spec, res.live, evidence{
		delivered: h.wasDelivered(spec), rotated: h.rotated && !o.readOnly, altered: m.altered,
		blanked: o.readOnly, autoscaled: autoscaled, hasStatus: res.ref.Kind.HasStatus,
	})
	if a.current && spec.writes() {
		h.delivered = spec.digest
	}
	// Only the engine that applies looks for mutators, since it alone knows what its writes came back as.
	if len(a.altered) > 0 && a.current && m.mutators == nil && !o.readOnly {
		names, err := findMutators(ctx, o.client, res.observation)
		if err != nil {
			return assessment{}, err
		}
		m.mutators = new(listSome(names))
	}
	if m.mutators != nil {
		a.mutators = *m.mutators
	}
	return a, nil
}

// writeInputs sums up the state of the cluster that a refusal depends on. When that changes, the write is
// tried again at once.
func writeInputs(res *resource, r refusal) string {
	switch {
	case res.live != nil:
		return mark.Hash(encode(ownershipState(res.live)))
	case r.reason == WaitingForNamespace:
		uid, _ := res.observer.watchNamespace(r.namespace) // Without the watch, the back-off brings the retry.
		return uid
	}
	return ""
}
