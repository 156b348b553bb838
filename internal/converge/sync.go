package converge

import (
	"context"
	"errors"

	"github.com/axle-hub/axle/internal/converge/mark"
)

// maxAttempts bounds the writes of one reconcile to a resource that others keep changing. Without
// interference it takes up to seven: to find the resource there, take over fields, remove obstacles and apply.
const maxAttempts = 9

// writeMemory is what the writes of one manifest leave for later reconciles.
type writeMemory struct {
	// altered has the values, by path, that our last write came back with instead of the manifest's.
	altered map[string]any
	// mutators is assessment.mutators, which is looked up once. It is nil until then.
	mutators *string
	retry    writeRetry
	contest  contest
	// search is the last search for obstacles since an apply succeeded.
	search obstacleSearch
	// patched is true from the removal of obstacles until the apply that follows it, which may be in
	// another reconcile.
	patched bool
}

// syncer is the loop that assesses the manifest's resource, decides on a write and has it made.
type syncer struct {
	resource  *resource
	schedule  *schedule
	memory    *writeMemory
	drift     *driftTracker
	restarter *restarter
	writer    *writer
}

// sync brings the resource in line with the manifest, as far as the policies allow. It returns how the
// resource stands afterwards, and the problem that is in the way.
func (s *syncer) sync(ctx context.Context) (a assessment, problem *Problem, err error) {
	res, retry := s.resource, &s.memory.retry
	for attempt := 1; ; attempt++ {
		if problem, foreign := checkForeignOwner(res.spec, res.observation); foreign {
			if problem.is(HeldByAnotherNamespace) {
				res.live = nil // The report must show nothing of it.
			}
			return assessment{current: problem == nil}, problem, nil
		}
		if a, err = s.assess(ctx); err != nil {
			return a, nil, err
		}
		s.drift.record(a, res.secrets)

		need := decideWrite(res.spec, res.live, a, s.writer.progress, s.memory.patched)
		if res.observer.readOnly || need == noWrite || need == repair && !s.drift.mayRepair(a) {
			*retry = writeRetry{}
			return a, s.drift.contested(a), nil
		}
		if retry.waiting(res.observer, s.schedule, s.writeInputs(retry.refusal)) {
			problem, err = retry.problem()
			return a, problem, err
		}
		plan := applyPlan{assessment: a}
		if plan.restart, err = s.restarter.beforeApply(ctx, a); err != nil {
			return a, nil, err
		}
		err = s.writer.write(ctx, plan)
		if err == nil || errors.Is(err, errChanged) && attempt < maxAttempts {
			continue
		}
		if _, reading := errors.AsType[readError](err); !reading {
			refused := asRefusal(err)
			problem, err = retry.fail(res.observer, s.schedule, refused, s.writeInputs(refused))
		}
		return a, problem, err
	}
}

// assess makes the reads that an assessment needs, and assesses the resource.
func (s *syncer) assess(ctx context.Context) (assessment, error) {
	res, spec, h, o := s.resource, s.resource.spec, s.resource.history, s.resource.observer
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
		delivered: h.wasDelivered(spec), rotated: h.rotated && !o.readOnly, altered: s.memory.altered,
		blanked: o.readOnly, autoscaled: autoscaled, hasStatus: res.ref.Kind.HasStatus,
	})
	if a.current && spec.writes() {
		h.delivered = spec.digest
	}
	// Only the engine that applies looks for mutators, since it alone knows what its writes came back as.
	if len(a.altered) > 0 && a.current && s.memory.mutators == nil && !o.readOnly {
		names, err := findMutators(ctx, o.client, res.observation)
		if err != nil {
			return assessment{}, err
		}
		s.memory.mutators = new(listSome(names))
	}
	if s.memory.mutators != nil {
		a.mutators = *s.memory.mutators
	}
	return a, nil
}

// writeInputs sums up the state of the cluster that a refusal depends on. When that changes, the write is
// tried again at once.
func (s *syncer) writeInputs(r refusal) string {
	switch res := s.resource; {
	case res.live != nil:
		return mark.Hash(encode(ownershipState(res.live)))
	case r.reason == WaitingForNamespace:
		uid, _ := res.observer.watchNamespace(r.namespace) // Without the watch, the back-off brings the retry.
		return uid
	}
	return ""
}
