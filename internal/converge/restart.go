package converge

import (
	"cmp"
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
	// gathering is how long a change of a workload, or of one of its sources, waits for changes of the
	// others. The Objects of one render arrive one by one, and should cause one rollout.
	gathering = 2 * time.Second
	// headStart is how long the report of a source waits for those of the workloads that it restarts.
	headStart = 500 * time.Millisecond
)

// restartMemory is what passes hand on about a workload that restarts when its sources change, or about
// such a source.
type restartMemory struct {
	key *restart.Key
	// since is when the sources were first read.
	since time.Time
	// revisedAt is when a new manifest was first held back, and changedAt when a source was first seen to differ.
	revisedAt, changedAt time.Time
	// next goes out with the coming apply.
	next restart.State
	// changed are the sources for which the pods have yet to restart.
	changed []restart.Source
	// interests are the watches of the sources and the key. Busy is true unless these alone will start
	// the next pass that has something to do.
	interests []cluster.Interest
	busy      bool

	keyStall, stateStall stall
	// raced spaces out the writes of the state that others keep getting ahead of.
	raced backoff

	// heldRevision is the revision of a source whose report has been held back since heldAt.
	heldRevision string
	heldAt       time.Time
}

// mayRestart reports whether the resource is a workload that this engine may update.
func (p *pass) mayRestart() bool {
	return !p.readOnly() && p.plan.Update && !p.unreadable && restart.IsWorkload(p.plan.manifest)
}

func (p *pass) restarts() bool { return p.mayRestart() && restart.Wanted(p.plan.manifest) }

// workload is the content of p.live, or nil.
func (p *pass) workload() map[string]any {
	if p.live == nil {
		return nil
	}
	return p.live.Object
}

// waited reports whether a wait is over, and if not asks for a pass when it is. It starts one if since is zero.
func (p *pass) waited(since *time.Time, length time.Duration) bool {
	if since.IsZero() {
		*since = time.Now()
	}
	due := since.Add(length)
	if p.start.Before(due) {
		p.at(due)
		return false
	}
	return true
}

// prepareRestart comes before an apply, and lets that carry any restart that is due.
func (p *pass) prepareRestart() error {
	m, state := &p.memory.restart, restart.StateOf(p.workload())
	if m.next = (restart.State{Count: state.Count}); !p.restarts() {
		return nil
	}
	s, err := p.survey()
	if err != nil {
		return err
	}
	if state.Content != "" && !p.verdict.current && !p.waited(&m.revisedAt, gathering) {
		return cluster.ErrPending
	}
	m.next = restart.Decide(state, m.key, s.sources, p.passing).State
	return nil
}

// stampRestart adds the workload's state to the body of an apply. It repeats what an earlier apply set,
// even after the workload has opted out: leaving the count out would remove it, and so restart the pods.
func (p *pass) stampRestart(body map[string]any) {
	stamp := func(value string, path field.Path) {
		if value != "" && (value != field.Text(p.workload(), path...) || holds(p.live, managerOf(p.plan.Name), path...)) {
			field.Put(body, value, path...)
		}
	}
	stamp(p.memory.restart.next.Content, restart.ContentPath)
	stamp(p.memory.restart.next.Count, restart.CountPath)
}

// restart comes after deliver, and restarts the pods for a change that no apply has carried. It returns
// deliver's problem, or else its own.
func (p *pass) restart(problem *Problem) (*Problem, error) {
	if p.yieldsToWorkloads() {
		return nil, cluster.ErrPending
	}
	m := &p.memory.restart
	ours := p.mayRestart() && p.live != nil && p.live.GetDeletionTimestamp() == nil &&
		holds(p.live, managerOf(p.plan.Name)) && !problem.is(HeldByAnotherHub) && !p.plan.ofAnotherNamespace(p.live)
	if !p.restarts() {
		// A record that is not kept up would cause a restart if the workload opts in again.
		if state := restart.StateOf(p.workload()); ours && state.Content != "" && !restart.Wanted(p.live.Object) {
			own, err := p.writeState(restart.State{Count: state.Count})
			*m = restartMemory{stateStall: m.stateStall, raced: m.raced}
			return cmp.Or(problem, own), err
		}
		*m = restartMemory{}
		return problem, nil
	}

	s, err := p.survey()
	if err != nil {
		return nil, err
	}
	if m.changed = nil; p.verdict.current {
		m.revisedAt = time.Time{}
	}
	var own *Problem
	if ours && s.keyRead {
		// Under a key that is not stored, each engine would replace the record of the last.
		if own, err = p.keepKey(s.keySecret); own == nil && err == nil {
			own, err = p.followSources(s.sources)
		}
	}
	m.busy = err != nil || !p.again.IsZero()
	return cmp.Or(problem, own, s.unreadable), err
}

// followSources brings the live workload's state in line with its sources.
func (p *pass) followSources(seen []restart.Sighting) (*Problem, error) {
	// A manifest that the cluster has refused may name others.
	used := restart.Sources(p.live.Object)
	seen = slices.DeleteFunc(seen, func(s restart.Sighting) bool { return !slices.Contains(used, s.Source) })

	m, state := &p.memory.restart, restart.StateOf(p.live.Object)
	d := restart.Decide(state, m.key, seen, p.passing)
	if m.changed = d.Changed; len(d.Changed) == 0 {
		m.changedAt = time.Time{}
	} else if !p.waited(&m.changedAt, gathering) {
		return nil, nil
	}
	if d.State == state {
		return nil, nil
	}
	problem, err := p.writeState(d.State)
	if problem == nil && err == nil {
		m.changed, m.changedAt = nil, time.Time{}
	}
	return problem, err
}

// writeState changes nothing of the workload but its state, and only if it is still as it was seen.
func (p *pass) writeState(state restart.State) (*Problem, error) {
	s, raced := &p.memory.restart.stateStall, &p.memory.restart.raced
	if p.holdsBack(s, state.Content) {
		return s.report()
	}
	patch := map[string]any{"metadata": map[string]any{
		"uid": p.live.GetUID(), "resourceVersion": p.live.GetResourceVersion(),
		"annotations": map[string]any{keys.AnnotationRestartContent: nil},
	}}
	if state.Content != "" {
		field.Put(patch, state.Content, restart.ContentPath...)
	}
	if state.Count != "" {
		field.Put(patch, state.Count, restart.CountPath...)
	}
	after, err := p.engine.client.Merge(p.ctx, p.ref, patch, restartManager)
	switch {
	case err == nil:
		*s, *raced = stall{}, backoff{}
		p.receive(after)
		return nil, nil
	case outdated(err):
		raced.fail(p.start, brokenRetry)
		p.at(raced.until)
		return nil, cmp.Or(p.fetch(), cluster.ErrPending)
	}
	s.refusal = refusalOf(p.refuse(ApplyRefused, "restart on change: patch", p.ref, err))
	p.stallOn(s, state.Content)
	return s.report()
}

// healthBeforeRestart keeps a workload from counting as healthy on content that its pods have not tried.
func (p *pass) healthBeforeRestart(h Health) Health {
	var names []string
	for _, s := range p.memory.restart.changed {
		names = append(names, p.sourceRef(s).String())
	}
	if len(names) == 0 || h.State != Healthy {
		return h
	}
	return Health{Progressing, "its pods have yet to restart for a change of " + some(names)}
}

// yieldsToWorkloads reports whether the resource is a source that has just been given a new manifest, and
// whose workloads are to report first. Otherwise all the Objects of a claim would be healthy for a moment,
// and its rollout would go on to the next spoke before any pod has tried the change.
func (p *pass) yieldsToWorkloads() bool {
	m, last := &p.memory.restart, p.memory.report
	source := p.ref.Kind.Group == "" && sourceKinds[p.ref.Kind.Name].Name != ""
	if !source || !p.memory.applied || last != nil && last.Revision == p.plan.Revision {
		return false
	}
	if m.heldRevision != p.plan.Revision {
		m.heldRevision, m.heldAt = p.plan.Revision, time.Time{}
	}
	return slices.ContainsFunc(p.engine.feeds.Subscribers(byName(p.ref)), func(object string) bool {
		d, _ := p.engine.desired(object)
		user := plan{Desired: d}
		return user.read() == nil && restart.Wanted(user.manifest)
	}) && !p.waited(&m.heldAt, headStart)
}

// keepSources lets a pass that only relays the agent's report keep the watches of the sources. It returns
// false if there is more to do for them than to watch.
func (p *pass) keepSources() bool {
	p.interests = append(p.interests, p.memory.restart.interests...)
	return !p.memory.restart.busy
}
