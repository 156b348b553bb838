package converge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/restart"
)

const (
	// restartManager makes the writes that are no apply of the manifest, and so repair no drift.
	restartManager = "restart.axle.dev"
	// restartDebounce is how long a change of a workload, or of one of its sources, waits for changes of the
	// others. The manifests of one render arrive one by one, and should cause one rollout.
	restartDebounce = 2 * time.Second
	// sourceReportDelay is how long the report of a source waits for those of the workloads that it restarts.
	sourceReportDelay = 500 * time.Millisecond
)

// restartMemory is what is kept of a workload that restarts when its sources change, or of such a source.
// A source is a Secret or a ConfigMap that the workload's pods use.
type restartMemory struct {
	key *restart.Key
	// firstRead is when the sources were first read.
	firstRead time.Time
	// revisedAt is when a new manifest was first held back, and changedAt when a source was first seen to differ.
	revisedAt, changedAt time.Time
	// changed are the sources for which the pods have yet to restart.
	changed []restart.Source
	// interests are the watches of the sources and the key. Busy is true if there is more to do than to
	// wait for these watches.
	interests []cluster.Interest
	busy      bool

	keyRetry, stateRetry writeRetry
	// conflicts spaces out the writes of the state that keep conflicting with others' writes.
	conflicts backoff

	// delayedRevision is the revision of a source whose report has been held back since delayedAt.
	delayedRevision string
	delayedAt       time.Time
}

// restarter makes the reads and writes that carry out the decisions of package restart.
type restarter struct {
	resource *resource
	schedule *schedule
	memory   *restartMemory
	peers    peers
	// grace is how long a new engine may take to be told of every holder.
	grace time.Duration
}

// mayUpdate reports whether the resource is a workload that this engine may update.
func (r *restarter) mayUpdate() bool {
	res := r.resource
	return !res.observer.readOnly && res.spec.Update && !res.writeOnly && restart.IsWorkload(res.spec.manifest)
}

// enabled reports whether it has also opted in to restarts.
func (r *restarter) enabled() bool { return r.mayUpdate() && restart.Wanted(r.resource.spec.manifest) }

// beforeApply returns the state for the coming apply to set, so that one rollout serves both a new
// manifest and a restart that is due.
func (r *restarter) beforeApply(ctx context.Context, a assessment) (restart.State, error) {
	state := restart.StateOf(r.resource.content())
	if !r.enabled() {
		return restart.State{Count: state.Count}, nil
	}
	in, err := r.readInputs(ctx)
	if err != nil {
		return state, err
	}
	if state.Content != "" && !a.current && r.schedule.waitFor(&r.memory.revisedAt, restartDebounce) {
		return state, cluster.ErrPending
	}
	return restart.Decide(state, r.memory.key, in.sources, r.willBeRepaired).State, nil
}

// afterApply restarts the pods for a change that no apply has carried. It returns the apply's problem, or
// else its own.
func (r *restarter) afterApply(ctx context.Context, a assessment, problem *Problem) (*Problem, error) {
	m, s, live := r.memory, r.resource.spec, r.resource.live
	writable := r.mayUpdate() && live != nil && live.GetDeletionTimestamp() == nil &&
		manages(live, s.manager) && !problem.is(HeldByAnotherHub) && !belongsToOtherNamespace(s, live)
	if !r.enabled() {
		// Digests that are not kept up to date would cause a restart if the workload opts in again.
		if state := restart.StateOf(r.resource.content()); writable && state.Content != "" && !restart.Wanted(live.Object) {
			own, err := r.writeState(ctx, restart.State{Count: state.Count})
			*m = restartMemory{stateRetry: m.stateRetry, conflicts: m.conflicts}
			return cmp.Or(problem, own), err
		}
		*m = restartMemory{}
		return problem, nil
	}

	in, err := r.readInputs(ctx)
	if err != nil {
		return nil, err
	}
	if m.changed = nil; a.current {
		m.revisedAt = time.Time{}
	}
	var own *Problem
	if writable && in.keyRead {
		// The key is stored first. Otherwise each engine would replace the digests of the last with its own.
		if own, err = r.storeKey(ctx, in.keySecret); own == nil && err == nil {
			own, err = r.restartIfChanged(ctx, in.sources)
		}
	}
	m.busy = err != nil || !r.schedule.next.IsZero()
	return cmp.Or(problem, own, in.unreadable), err
}

// restartIfChanged brings the live workload's state in line with its sources.
func (r *restarter) restartIfChanged(ctx context.Context, sources []restart.Observed) (*Problem, error) {
	m, workload := r.memory, r.resource.live.Object
	// A manifest that the cluster has refused may name sources that the live workload does not use.
	used := restart.Sources(workload)
	sources = slices.DeleteFunc(sources, func(s restart.Observed) bool { return !slices.Contains(used, s.Source) })

	state := restart.StateOf(workload)
	d := restart.Decide(state, m.key, sources, r.willBeRepaired)
	if m.changed = d.Changed; len(d.Changed) == 0 {
		m.changedAt = time.Time{}
	} else if r.schedule.waitFor(&m.changedAt, restartDebounce) {
		return nil, nil
	}
	if d.State == state {
		return nil, nil
	}
	problem, err := r.writeState(ctx, d.State)
	if problem == nil && err == nil {
		m.changed, m.changedAt = nil, time.Time{}
	}
	return problem, err
}

// writeState changes nothing of the workload but its state, and only if it is still as it was seen.
func (r *restarter) writeState(ctx context.Context, state restart.State) (*Problem, error) {
	m, res := r.memory, r.resource
	if m.stateRetry.waiting(res.observer, r.schedule, state.Content) {
		return m.stateRetry.problem()
	}
	patch := metadataPatch(res.live, map[string]any{"annotations": map[string]any{keys.AnnotationRestartContent: nil}})
	if state.Content != "" {
		field.Put(patch, state.Content, restart.ContentPath...)
	}
	if state.Count != "" {
		field.Put(patch, state.Count, restart.CountPath...)
	}
	after, err := res.observer.client.Merge(ctx, res.ref, patch, restartManager)
	switch {
	case err == nil:
		m.stateRetry, m.conflicts = writeRetry{}, backoff{}
		res.setFromResponse(after)
		return nil, nil
	case cluster.Outdated(err):
		m.conflicts.fail(r.schedule.start, brokenRetry)
		r.schedule.requeueAt(m.conflicts.until)
		return nil, cmp.Or(res.fetch(ctx), cluster.ErrPending)
	}
	refused := asRefusal(classifyWriteError(res.spec, ApplyRefused, "restart on change: patch", res.ref, err))
	return m.stateRetry.fail(res.observer, r.schedule, refused, state.Content)
}

// delaysReport reports whether the resource is a source that has just been given a new manifest, and whose
// workloads are to report first. Otherwise all the resources of a claim would be healthy for a moment, and
// its rollout would go on to the next spoke before any pod has tried the change.
func (r *restarter) delaysReport(last *Report) bool {
	m, res, revision := r.memory, r.resource, r.resource.spec.Revision
	_, isSource := sourceKinds[res.ref.Kind.Name]
	if !isSource || res.ref.Kind.Group != "" || !res.history.applied || last != nil && last.Revision == revision {
		return false
	}
	if m.delayedRevision != revision {
		m.delayedRevision, m.delayedAt = revision, time.Time{}
	}
	return slices.ContainsFunc(res.observer.feeds.Subscribers(byName(res.ref)), func(holder string) bool {
		d, _ := r.peers(holder)
		workload, err := parseSpec(d)
		return err == nil && restart.Wanted(workload.manifest)
	}) && r.schedule.waitFor(&m.delayedAt, sourceReportDelay)
}

// putRestartState adds a workload's state to the body of an apply. It repeats what an earlier apply set,
// even after the workload has opted out: leaving the count out would remove it, and so restart the pods.
func putRestartState(body map[string]any, s *spec, o observation, state restart.State) {
	put := func(value string, path field.Path) {
		if value != "" && (value != field.Text(o.content(), path...) || manages(o.live, s.manager, path...)) {
			field.Put(body, value, path...)
		}
	}
	put(state.Content, restart.ContentPath)
	put(state.Count, restart.CountPath)
}

// healthBeforeRestart keeps a workload from counting as healthy on content that its pods have not tried.
func healthBeforeRestart(h Health, workload cluster.Ref, changed []restart.Source) Health {
	if len(changed) == 0 || h.State != Healthy {
		return h
	}
	names := textsOf(changed, func(source restart.Source) string { return sourceRef(workload, source).String() })
	return Health{Progressing, "its pods have yet to restart for a change of " + listSome(names)}
}
