package placement

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

const defaultDeadline = 10 * time.Minute

// Deadline returns how long a wave has to become Healthy. The policy may be nil.
func Deadline(policy *fleetv1alpha1.RolloutPolicy) time.Duration {
	if policy == nil || policy.Deadline == nil {
		return defaultDeadline
	}
	return policy.Deadline.Duration
}

// Rollout is one change on its way through the copies of one claim. All that it remembers is in
// its members, so it carries on from wherever it was interrupted.
type Rollout struct {
	Policy *fleetv1alpha1.RolloutPolicy
	// Change identifies what the copies should run. Attempt identifies this try at it.
	Change, Attempt string
	// Members are sorted by spoke.
	Members []Member
	// Paused starts no wave and holds the deadline. Undo is a person's request to go back.
	Paused, Undo bool
	// Proven is whether the claim has ever been Healthy.
	Proven bool
	Now    time.Time
}

// Member is a copy that takes part in rollouts.
type Member struct {
	Spoke string
	// Change is what it runs.
	Change  string
	Healthy bool
	// WasDown is whether it was not Healthy before the change either, so that its failure does not count.
	WasDown bool
	// Absent is whether it cannot take a change now, as on an unreachable spoke.
	Absent bool
	// Since is when it was advanced or returned. It is zero once it has settled.
	Since time.Time
	// Undone is the attempt that it was returned from, and WasHealthy how it fared at that moment.
	Undone     string
	WasHealthy bool
	// CanReturn is whether there is a last good state for it.
	CanReturn bool
}

func (m *Member) onTrial() bool { return !m.Since.IsZero() && m.Undone == "" }

// Step is what a rollout does now. At most one of its three lists is set.
type Step struct {
	Phase fleetv1alpha1.RolloutPhase
	// Advance lists the members that get the change, and go on trial.
	Advance []string
	// Return lists those that go back to their last good state.
	Return []string
	// Settle lists those for which the change has become the last good state.
	Settle []string
	// Awaited lists the members that the rollout waits for.
	Awaited []string
	// Overdue is set by the step that stops the rollout, to the member that missed the deadline.
	Overdue *Member
	// Recheck, unless zero, is when time alone may change the step.
	Recheck time.Duration
}

// Next returns the rollout's next step.
func (r *Rollout) Next() Step {
	if r.Undo || len(r.Spokes(func(m *Member) bool { return m.Undone == r.Attempt })) > 0 {
		return r.undo()
	}

	tried := func(m *Member) bool { return m.Change == r.Change && m.onTrial() }
	failing := func(m *Member) bool { return tried(m) && !m.Healthy }
	// One that was down before has its own deadline to become Healthy, and is then passed over.
	counts := func(m *Member) bool {
		return failing(m) && (!m.WasDown || r.Now.Before(m.Since.Add(Deadline(r.Policy))))
	}
	if awaited := r.Spokes(counts); len(awaited) > 0 {
		// A member of an earlier wave that turns unhealthy has until the deadline of the latest.
		left := r.timeLeft(tried)
		if len(r.Spokes(func(m *Member) bool { return counts(m) && !m.WasDown })) == 0 {
			left = r.timeLeft(counts)
		}
		if left > 0 && !r.Paused {
			return Step{Phase: fleetv1alpha1.RolloutProgressing, Awaited: awaited, Recheck: left}
		}
		return r.stop(awaited)
	}

	due := func(m *Member) bool { return m.Change != r.Change && !m.Absent }
	wave := r.wave(due)
	if down := r.Spokes(failing); len(down) > 0 && len(r.Spokes(func(m *Member) bool { return m.Change == r.Change && m.Healthy })) == 0 {
		// No member is Healthy on the change yet, and only one that is Healthy now can show whether it works.
		if healthy := r.wave(func(m *Member) bool { return due(m) && m.Healthy }); len(healthy) > 0 {
			wave = healthy
		} else if r.Proven {
			return r.stop(down)
		}
	}
	if len(wave) > 0 {
		if r.Paused {
			return Step{Phase: fleetv1alpha1.RolloutPaused}
		}
		// The change may be the last good state, which some members are on their way back to.
		back := func(m *Member) bool { return m.Change == r.Change && r.recovering(m) }
		if awaited := r.Spokes(back); len(awaited) > 0 {
			return Step{Phase: fleetv1alpha1.RolloutProgressing, Awaited: awaited, Recheck: max(r.timeLeft(back), 0)}
		}
		return Step{Phase: fleetv1alpha1.RolloutProgressing, Advance: wave, Recheck: Deadline(r.Policy)}
	}

	step := Step{
		Phase: fleetv1alpha1.RolloutComplete,
		Settle: r.Spokes(func(m *Member) bool {
			return m.Change == r.Change && (!m.Since.IsZero() || m.Undone != "" || m.WasDown && m.Healthy)
		}),
		Awaited: r.Spokes(func(m *Member) bool { return m.Change != r.Change }),
	}
	if len(step.Awaited) > 0 {
		step.Phase = fleetv1alpha1.RolloutWaiting
	}
	return step
}

// stop returns the step for members that have missed the deadline: an undo, unless the rollout is paused.
func (r *Rollout) stop(overdue []string) Step {
	if r.Paused {
		return Step{Phase: fleetv1alpha1.RolloutPaused, Awaited: overdue}
	}
	step := r.undo()
	step.Overdue = &r.Members[slices.IndexFunc(r.Members, func(m Member) bool { return m.Spoke == overdue[0] })]
	return step
}

// undo takes the changed members back: those that are down at once, and the others in waves.
func (r *Rollout) undo() Step {
	changed := func(m *Member) bool { return m.CanReturn && (m.onTrial() || r.Undo && m.Change == r.Change) }
	if down := r.Spokes(func(m *Member) bool { return changed(m) && !m.Healthy }); len(down) > 0 {
		return Step{Phase: fleetv1alpha1.RolloutUndoing, Return: down}
	}
	wave := r.wave(changed)
	if len(wave) == 0 {
		return Step{Phase: fleetv1alpha1.RolloutUndone}
	}
	if awaited := r.Spokes(r.recovering); len(awaited) > 0 {
		return Step{Phase: fleetv1alpha1.RolloutUndoing, Awaited: awaited, Recheck: max(r.timeLeft(r.recovering), 0)}
	}
	return Step{Phase: fleetv1alpha1.RolloutUndoing, Return: wave}
}

// recovering reports whether others must wait for a returned member. One that stays down on its last
// good state has a problem of its own, and holds up the rest only until the deadline. But if the
// return is what took it down, the rest must not follow.
func (r *Rollout) recovering(m *Member) bool {
	return m.Undone != "" && !m.Healthy && !m.Absent && (m.WasHealthy || r.Now.Before(m.Since.Add(Deadline(r.Policy))))
}

// wave returns the next members to change. Those that are down go first, and before them those
// that an earlier change took down, so that no wave adds to what is unavailable beyond its size.
func (r *Rollout) wave(due func(*Member) bool) []string {
	var members []*Member
	for i := range r.Members {
		if due(&r.Members[i]) {
			members = append(members, &r.Members[i])
		}
	}
	slices.SortStableFunc(members, func(a, b *Member) int {
		return cmp.Or(trueFirst(!a.Healthy, !b.Healthy), trueFirst(!a.Since.IsZero(), !b.Since.IsZero()))
	})
	var wave []string
	for _, m := range members[:min(r.waveSize(), len(members))] {
		wave = append(wave, m.Spoke)
	}
	return wave
}

func (r *Rollout) waveSize() int {
	if r.Policy == nil || r.Policy.MaxUnavailable == nil {
		return 1
	}
	size, err := intstr.GetScaledValueFromIntOrPercent(r.Policy.MaxUnavailable, len(r.Members), false)
	if err != nil {
		return 1 // The schema admits no such value, and the smallest wave is the safe one.
	}
	return max(size, 1)
}

// timeLeft is the time until the deadline of the member that was changed last.
func (r *Rollout) timeLeft(among func(*Member) bool) time.Duration {
	var latest time.Time
	for i := range r.Members {
		if m := &r.Members[i]; among(m) && m.Since.After(latest) {
			latest = m.Since
		}
	}
	return latest.Add(Deadline(r.Policy)).Sub(r.Now)
}

// Spokes returns the spokes of the members that match.
func (r *Rollout) Spokes(match func(*Member) bool) []string {
	var spokes []string
	for i := range r.Members {
		if match(&r.Members[i]) {
			spokes = append(spokes, r.Members[i].Spoke)
		}
	}
	return spokes
}
