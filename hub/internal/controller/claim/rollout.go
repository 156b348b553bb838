package claim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// rollout is a claim's rollout in one pass. Its lasting state is in the records of the copies, and in
// the claim's history.
type rollout struct {
	placement.Rollout
	// members are the same copies as Members.
	members []member
	history xr.History
	step    placement.Step
	// stopped says why the change is, or is being, undone.
	stopped string
	// announced is whether an earlier pass has begun to undo it.
	announced bool
	// withdrawn is what a person has undone, and is still asked for.
	withdrawn []xr.Difference
	// lastGood is what the claim ran before the change, if any copy still knows.
	lastGood *xr.Template
}

// A member is a copy as the pass found it.
type member struct {
	*replica
	record xr.Record
	// outdated are its Pins that have a new answer, and formerly the same for its last good state.
	outdated, formerly fleetv1alpha1.Pins
	// offered are the Pins of its last good state, with their latest answers.
	offered fleetv1alpha1.Pins
}

// runs reports whether the change has nothing new for the copy. An edit to an EnvironmentConfig may
// concern only some of them.
func (m member) runs(change string) bool {
	return xr.TemplateID(m.record.Change) == xr.TemplateID(change) && len(m.outdated) == 0
}

func (r *rollout) undone() bool {
	return r.step.Phase == fleetv1alpha1.RolloutUndoing || r.step.Phase == fleetv1alpha1.RolloutUndone
}

// memberOn returns the member on the spoke. It is the zero one for a copy that the pass has made.
func (r *rollout) memberOn(spoke string) member {
	if i, found := slices.BinarySearchFunc(r.members, spoke, func(m member, spoke string) int { return strings.Compare(m.spoke, spoke) }); found {
		return r.members[i]
	}
	return member{}
}

// has reports whether a copy has the change, now that the pass may have moved it.
func (r *rollout) has(c *replica) bool {
	now, before := c.state().Change, r.memberOn(c.spoke)
	return now == r.Change || now == before.record.Change && before.runs(r.Change)
}

func (r *rollout) stillDown() []string {
	return r.Spokes(func(m *placement.Member) bool { return m.WasDown && !m.Healthy })
}

func (p *pass) planRollout(ctx context.Context) error {
	if p.policy() == nil {
		p.decided = true
		return nil
	}
	own, shared := p.claim.GetAnnotations(), p.env.Annotations
	r := &rollout{history: xr.ReadHistory(p.claim), Rollout: placement.Rollout{
		Policy: p.policy(), Now: p.now,
		Paused: own[fleetv1alpha1.AnnotationRolloutPaused] == "true" || shared[fleetv1alpha1.AnnotationRolloutPaused] == "true",
	}}
	var err error
	if r.members, err = p.members(ctx); err != nil {
		return err
	}
	if err := p.identifyChange(ctx, r); err != nil {
		return err
	}
	r.Attempt, r.Proven, r.lastGood = xr.Attempt(r.Change, p.claim, p.env), r.history.Proven, p.lastGood(r.members, r.Change)
	// With nothing to go back to, a request to undo would only misreport the state.
	r.Undo = own[fleetv1alpha1.AnnotationUndo] == r.Change && r.lastGood != nil
	for _, m := range r.members {
		r.Members = append(r.Members, p.describe(r, m))
		if undone := m.record.Undone; undone != nil && undone.Attempt == r.Attempt {
			r.stopped, r.announced = undone.Message, true
		}
	}

	r.step = r.Next()
	switch {
	case r.step.Overdue != nil:
		late := p.on(r.step.Overdue.Spoke)
		r.stopped = claimtree.Clip(fmt.Sprintf("not Healthy within %s: %s", placement.Deadline(r.Policy), late.about(late.trouble())), maxDetail)
	case r.Undo && !r.announced:
		r.stopped = "undone on request"
	}
	if err := p.noteOutcome(ctx, r); err != nil {
		return err
	}
	p.rollout, p.decided = r, true
	p.recheckIn(r.step.Recheck)
	return nil
}

func (p *pass) members(ctx context.Context) (members []member, err error) {
	p.configs = revisions.Configs{Resources: p.resources}
	for _, c := range p.copies {
		if !p.changeable(c) {
			continue
		}
		m := member{replica: c, record: c.state()}
		if _, m.outdated, err = p.renew(ctx, c.pins); err == nil && m.record.Previous != nil {
			m.offered, m.formerly, err = p.renew(ctx, m.record.Previous.Pins)
		}
		if err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return members, nil
}

func (p *pass) describe(r *rollout, m member) placement.Member {
	described := placement.Member{
		Spoke: m.spoke, Change: m.record.Change, Healthy: m.healthy(), WasDown: m.record.WasDown,
		Absent: m.paused || p.unreachable(m.spoke), Since: m.deadlineStart(p.copies, p.now),
		CanReturn: (m.record.Previous != nil || r.lastGood != nil) && (m.record.Change == r.Change || m.record.OnTrial()),
	}
	if m.runs(r.Change) {
		described.Change = r.Change
	}
	if undone := m.record.Undone; undone != nil {
		described.Undone, described.WasHealthy = undone.Attempt, undone.WasHealthy
	}
	return described
}

// changeable reports whether the copy gets changes. A stranded one is left as it is.
func (p *pass) changeable(r *replica) bool {
	fate := p.fate(r)
	return fate != placement.Deleting && fate != placement.Stranded && !slices.Contains(p.decision.Remove, r.spoke)
}

func (p *pass) unreachable(spoke string) bool {
	s := placement.Find(p.spokes, spoke)
	return s != nil && s.Reach == placement.Unreachable
}

// announce records a step that has been written.
func (p *pass) announce(written map[move][]string) {
	r := p.rollout
	if spokes := written[advance]; len(spokes) > 0 {
		revisions.Wave.Count(p.env.Name, 1)
		p.event(corev1.EventTypeNormal, "WaveStarted", "change %s goes to %s", r.Change, listSpokes(spokes))
	}
	if len(written[retreat]) > 0 && !r.announced {
		revisions.Undone.Count(p.env.Name, 1)
		p.event(corev1.EventTypeWarning, fleetv1alpha1.ReasonRolloutUndone, "change %s is being undone: %s", r.Change, r.stopped)
	}
	tried := slices.ContainsFunc(r.Members, func(m placement.Member) bool { return !m.Since.IsZero() && m.Undone == "" })
	if n := len(written[settle]); n > 0 && n == len(r.step.Settle) && tried && r.step.Phase == fleetv1alpha1.RolloutComplete {
		revisions.Completed.Count(p.env.Name, 1)
		but := ""
		if down := r.stillDown(); len(down) > 0 {
			but = " but for " + listSpokes(down) + ", which had not been Healthy before it either"
		}
		p.event(corev1.EventTypeNormal, "RolloutComplete", "change %s, with revision %s, is Healthy on every copy%s", r.Change, p.target.revision, but)
	}
}

func listSpokes(spokes []string) string {
	const shown = 5
	switch {
	case len(spokes) == 1 && spokes[0] == "":
		return "the composite"
	case len(spokes) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(spokes[:shown], ", "), len(spokes)-shown)
	default:
		return strings.Join(spokes, ", ")
	}
}
