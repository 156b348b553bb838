package claim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A simulation takes a claim through the decisions of a rollout, and stores what they would write. A
// copy is Healthy from the reconcile after a write, unless its spec.tag is "broken-on-SPOKE".
type simulation struct {
	*testing.T
	claim      *unstructured.Unstructured
	spokes     []string
	composites map[string]*unstructured.Unstructured
	now        time.Time

	status *fleetv1alpha1.RolloutStatus
	events []string
}

// newSimulation returns a claim that is Healthy on the tag v1.
func newSimulation(t *testing.T, spokes ...string) *simulation {
	m := &simulation{T: t, claim: claimWith(t, "spec: {tag: v1}"), spokes: spokes, composites: map[string]*unstructured.Unstructured{}, now: noon}
	m.run()
	return m
}

func (m *simulation) set(name, value string) {
	field.Put(m.claim.Object, value, "spec", name)
	m.run()
}

func (m *simulation) request(annotation, value string) {
	annotate(m.claim, annotation, value)
	m.run()
}

func (m *simulation) missDeadline() {
	m.now = m.now.Add(placement.Deadline(nil))
	m.run()
}

// run reconciles until nothing more is written.
func (m *simulation) run() {
	m.events = nil
	for range 20 {
		if !m.reconcile() {
			return
		}
	}
	m.Fatal("the writes do not end")
}

func (m *simulation) reconcile() (wrote bool) {
	check := func(err error) {
		if err != nil {
			m.Fatal(err)
		}
	}
	s := snapshotOf(m.claim)
	s.now = m.now
	for spoke, u := range m.composites {
		c, healthy := compositeOf(m.T, u), "Healthy"
		if field.Text(u.Object, "spec", "tag") == "broken-on-"+spoke {
			healthy = "Healthy=False"
		}
		c.conditions = copyOn(spoke, healthy).conditions
		s.copies.put(c)
	}
	p, env := ungatedPlan(m.T, s, m.spokes...), environment("prod", "shop")
	p.env, env.Spec.Rollout = &env, &fleetv1alpha1.RolloutPolicy{}
	var err error
	p.target, err = gatedTarget(p.target.template, revisionRequest{composition: "app"}, revisionOffer{known: true, best: "app-1"}, env.Name)
	check(err)
	p.rollout, err = planRollout(m.Context(), &pinReader{}, s, p) // Without Pins or a new revision it reads nothing.
	check(err)
	m.claim, err = boundClaim(s, p)
	check(err)

	written := map[action][]string{}
	for _, w := range mustPlanWrites(m.T, s, p, time.Time{}).writes {
		m.composites[w.spoke], written[w.action] = w.composite, append(written[w.action], w.spoke)
	}
	for _, e := range rolloutEvents(p.rollout, written) {
		m.events = append(m.events, e.reason)
	}
	m.status = rolloutStatus(p.rollout, s.copies.list)
	return len(written) > 0
}

// expect checks the phase, the copies' tags in the order of their spokes, and the Events of the last run.
func (m *simulation) expect(phase fleetv1alpha1.RolloutPhase, tags string, events ...string) {
	m.Helper()
	var got []string
	for _, spoke := range m.spokes {
		got = append(got, field.Text(m.composites[spoke].Object, "spec", "tag"))
	}
	if m.status.Phase != phase || strings.Join(got, " ") != tags || !slices.Equal(m.events, events) {
		m.Fatalf("the rollout is %s with %q after %q, want %s with %q after %q", m.status.Phase, got, m.events, phase, tags, events)
	}
}

func (m *simulation) expectHistory(want ...string) {
	m.Helper()
	var got []string
	for _, c := range xr.ReadHistory(m.claim).Changes {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s", c.Outcome, strings.Join(c.Places, ","))))
	}
	if !slices.Equal(got, want) {
		m.Errorf("the history is %q, want %q", got, want)
	}
}

func TestAChangeReachesOneCopyAtATime(t *testing.T) {
	m := newSimulation(t, "a", "b")
	m.expect(fleetv1alpha1.RolloutComplete, "v1 v1")
	m.set("tag", "v2")
	m.expect(fleetv1alpha1.RolloutComplete, "v2 v2", "WaveStarted", "WaveStarted", "RolloutComplete")
	m.expectHistory("Complete", "Complete spec.tag")
}

func TestAWaveThatMissesItsDeadlineIsUndoneUntilARetry(t *testing.T) {
	m := newSimulation(t, "a", "b", "c")
	m.set("tag", "broken-on-b")
	m.expect(fleetv1alpha1.RolloutProgressing, "broken-on-b broken-on-b v1", "WaveStarted", "WaveStarted")
	m.missDeadline()
	m.expect(fleetv1alpha1.RolloutUndone, "v1 v1 v1", "RolloutUndone")
	if want := "not Healthy within 10m0s: spoke b: Healthy is False"; m.status.Message != want || m.status.Undoable {
		t.Errorf("the status is %+v, want the message %q", m.status, want)
	}

	m.spokes = append(m.spokes, "d")
	m.run()
	m.expect(fleetv1alpha1.RolloutUndone, "v1 v1 v1 v1")
	m.request(fleetv1alpha1.AnnotationRetry, "1")
	m.expect(fleetv1alpha1.RolloutProgressing, "broken-on-b broken-on-b v1 v1", "WaveStarted", "WaveStarted")
	m.expectHistory("Complete", "Undone spec.tag", "spec.tag")
}

func TestACopyMadeDuringARolloutIsOnTrialAndGoesBackWithTheRest(t *testing.T) {
	m := newSimulation(t, "a")
	m.set("tag", "broken-on-a")
	m.spokes = append(m.spokes, "b")
	m.run()
	m.expect(fleetv1alpha1.RolloutProgressing, "broken-on-a broken-on-a")
	m.missDeadline()
	m.expect(fleetv1alpha1.RolloutUndone, "v1 v1", "RolloutUndone")
}

func TestAPausedRolloutStartsNoWave(t *testing.T) {
	m := newSimulation(t, "a")
	m.request(fleetv1alpha1.AnnotationRolloutPaused, "true")
	m.set("tag", "v2")
	m.spokes = append(m.spokes, "b")
	m.run()
	m.expect(fleetv1alpha1.RolloutPaused, "v1 v1")
}

func TestAnUnrelatedEditDoesNotBringBackWhatAPersonUndid(t *testing.T) {
	m := newSimulation(t, "a")
	m.set("tag", "v2")
	m.request(fleetv1alpha1.AnnotationUndo, m.status.Change)
	m.expect(fleetv1alpha1.RolloutUndone, "v1", "RolloutUndone")
	m.set("size", "large")
	m.expect(fleetv1alpha1.RolloutUndone, "v1")
	if m.status.Held == "" || !strings.HasSuffix(m.status.Message, "what was undone in spec.tag") {
		t.Errorf("the status is %+v", m.status)
	}

	m.set("tag", "v3")
	m.expect(fleetv1alpha1.RolloutComplete, "v3", "WaveStarted", "RolloutComplete")
	if _, kept := m.claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo]; kept {
		t.Error("the request to undo was not used up")
	}
}

func TestTheFirstChangeCannotBeUndone(t *testing.T) {
	m := newSimulation(t, "a")
	m.request(fleetv1alpha1.AnnotationUndo, m.status.Change)
	m.expect(fleetv1alpha1.RolloutComplete, "v1")
}

func TestNewRevisionsBehindPinsAreAChangeOnlyOnce(t *testing.T) {
	pins := fleetv1alpha1.Pins{{Name: "config"}}
	on := func(change string, undone *xr.Undone) *composite {
		return &composite{record: xr.Record{Change: change, Undone: undone}}
	}
	for name, tt := range map[string]struct {
		latest xr.Change
		member member
		want   string
	}{
		"nothing is new":                    {xr.Change{ID: "t"}, member{composite: on("t", nil)}, "t"},
		"the template is new":               {xr.Change{ID: "old"}, member{composite: on("old", nil)}, "t"},
		"a copy that has the change":        {xr.Change{ID: "t"}, member{composite: on("t", nil), outdated: pins}, "t-1"},
		"a copy that it has yet to reach":   {xr.Change{ID: "t"}, member{composite: on("old", nil), outdated: pins}, "t"},
		"a copy that it did not concern":    {xr.Change{ID: "t-7", Outcome: xr.OutcomeComplete}, member{composite: on("t", nil), outdated: pins}, "t-1"},
		"what a copy went back from":        {xr.Change{ID: "t"}, member{composite: on("old", &xr.Undone{Attempt: "now"}), undoneOutdated: pins}, "t-1"},
		"what it went back from earlier":    {xr.Change{ID: "t"}, member{composite: on("old", &xr.Undone{Attempt: "before"}), undoneOutdated: pins}, "t"},
		"an earlier template has come back": {xr.Change{ID: "old"}, member{composite: on("t", nil), outdated: pins}, "t-1"},
	} {
		r := &rollout{target: target{id: "t"}, history: xr.History{Changes: []xr.Change{tt.latest}}, members: []member{tt.member}}
		if got, isNew := r.identifyChange("now"); got != tt.want || isNew != (got != tt.latest.ID) {
			t.Errorf("%s: the change is %s (new: %t), want %s", name, got, isNew, tt.want)
		}
	}
}

func TestADeadlineStartsAgainAfterAPause(t *testing.T) {
	began := noon.Add(-time.Hour)
	onTrial := func(paused string, at time.Time) *composite {
		c := compositeOf(t, parse(t, "XApp", fmt.Sprintf("status: {conditions: [{type: %s, status: %q, lastTransitionTime: %q}]}", keys.ReconcilePaused, paused, at.Format(time.RFC3339))))
		c.record.Since = began
		return c
	}
	paused, failing := onTrial("True", began), &composite{record: xr.Record{Since: began}}
	for name, tt := range map[string]struct {
		copies []*composite
		want   time.Time
	}{
		"never paused":               {[]*composite{failing}, began},
		"paused":                     {[]*composite{paused, paused}, noon},
		"paused, and yet to say so":  {[]*composite{{record: failing.record, paused: true}}, noon},
		"paused beside a failure":    {[]*composite{paused, failing}, began},
		"resumed":                    {[]*composite{onTrial("False", noon.Add(-time.Second))}, noon},
		"resumed before the rollout": {[]*composite{onTrial("False", began.Add(-time.Minute))}, began},
		"paused outside a rollout":   {[]*composite{{paused: true}}, time.Time{}},
	} {
		if got := deadlineStart(tt.copies[0], slices.ContainsFunc(tt.copies, failsVisibly), noon); !got.Equal(tt.want) {
			t.Errorf("%s: it starts at %s, want %s", name, got, tt.want)
		}
	}
}
