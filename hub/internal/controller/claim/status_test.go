package claim

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/placement"
)

func TestConditionsSumUpTheCopies(t *testing.T) {
	well := func(spoke string) *composite { return copyOn(spoke, "Synced", "Ready", "Healthy", "Drifted=False") }
	old := well("b")
	old.record.Change = "old"
	only := func(fate placement.Fate) placement.Decision {
		return placement.Decision{Desired: 1, Standings: fates(map[string]placement.Fate{"a": fate})}
	}
	for name, tt := range map[string]struct {
		copies   []*composite
		decision placement.Decision
		failure  error
		// want holds the start of "STATUS REASON: MESSAGE" by type, or "" for a condition that is absent.
		want map[string]string
	}{
		"all are well": {
			copies: []*composite{well("a"), well("b")}, decision: placement.Decision{Desired: 2},
			want: map[string]string{"Synced": "True", "Ready": "True", "Healthy": "True", "Drifted": "False", "Placed": "True", "Reconciling": "", "Stalled": ""},
		},
		"two fail": {
			copies: []*composite{well("a"), copyOn("b", "Synced=False", "Healthy"), copyOn("c", "Synced=False")}, decision: placement.Decision{Desired: 3},
			want: map[string]string{
				"Synced": "False ReconcileError: spoke b: Synced is False (and 1 more)", "Ready": "False Waiting: spoke b: Synced is False",
				"Healthy": "Unknown Waiting", "Drifted": "Unknown", "Reconciling": "True Progressing: see the condition Synced",
			},
		},
		"one has drifted": {
			copies: []*composite{well("a"), copyOn("b", "Drifted")},
			want:   map[string]string{"Drifted": "True Waiting: spoke b: Drifted is True"},
		},
		"one is Healthy on an older spec": {
			copies: []*composite{well("a"), old},
			want:   map[string]string{"Ready": "True", "Healthy": "Unknown Progressing"},
		},
		"one is moving": {
			copies: []*composite{well("a"), well("b")}, decision: only(placement.Leaves),
			want: map[string]string{"Ready": "True", "Placed": "False Moving: spoke a has a reason", "Reconciling": "True Progressing: see the condition Placed"},
		},
		"one holds state": {
			copies: []*composite{well("a")}, decision: only(placement.Anchored),
			want: map[string]string{"Placed": "False MoveBlocked", "Reconciling": ""},
		},
		"one is stranded": {
			copies: []*composite{copyOn("a", "Healthy=False"), well("b")}, decision: only(placement.Stranded),
			want: map[string]string{"Synced": "False ReconcileError: spoke a has a reason, so its copy is neither", "Healthy": "True", "Placed": "False Stranded"},
		},
		"the only one is stranded": {
			copies: []*composite{copyOn("a", "Healthy=False")}, decision: only(placement.Stranded),
			want: map[string]string{"Healthy": "False Unavailable: spoke a"},
		},
		"too few spokes": {
			copies: []*composite{well("a")}, decision: placement.Decision{Desired: 2, Shortage: "found 1 of 2"},
			want: map[string]string{"Ready": "False Waiting: found 1 of 2", "Placed": "False NotEnoughSpokes"},
		},
		"an earlier one is being deleted": {
			copies: []*composite{copyOn("a", "deleting", "Ready", "Healthy")},
			want:   map[string]string{"Ready": "False Waiting: an earlier composite", "Healthy": "Unknown Waiting: the claim has no composite"},
		},
		"paused":  {failure: errPaused, want: map[string]string{"Synced": "False ReconcilePaused", "Stalled": "", "Placed": ""}},
		"waiting": {failure: blocked.Waitingf("soon"), want: map[string]string{"Synced": "False ReconcileError: soon", "Stalled": "", "Reconciling": "True"}},
		"stalled": {failure: blocked.Stalledf("Fenced", "no"), want: map[string]string{"Synced": "False ReconcileError: no", "Stalled": "True Fenced: no", "Reconciling": ""}},
		"failed before the copies got a new spec": {
			copies: []*composite{well("a")}, failure: errors.New("boom"),
			want: map[string]string{"Synced": "False ReconcileError: boom", "Ready": "True", "Healthy": "Unknown Progressing"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := &plan{placement: placedWith(t, "{}"), complete: tt.failure == nil}
			p.placement.Decision = tt.decision
			conditions := claimConditions(snapshotOf(claimWith(t, "spec: {}"), tt.copies...), p, tt.failure)
			for conditionType, want := range tt.want {
				got := ""
				if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
					got = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
				}
				if !strings.HasPrefix(got, want) || want == "" && got != "" {
					t.Errorf("%s is %q, want %q", conditionType, got, want)
				}
			}
		})
	}
}

func TestAMessageGetsItsSpokeUnlessItNamesThatVerySpoke(t *testing.T) {
	for message, named := range map[string]bool{
		"spoke a: it is down":         true,
		"it waits for spoke a":        true,
		"it waits for spoke a. Retry": true,
		"spoke ab is not spoke a":     true,
		"it is down":                  false,
		"spoke ab: it is down":        false,
		"spoke a-1 is unreachable":    false,
		"spoke a.eu is unreachable":   false,
		"it needs a bespoke a":        false,
	} {
		want := message
		if !named {
			want = "spoke a: " + message
		}
		if got := copyOn("a").withSpoke(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnchangedWorldGivesAnUnchangedStatus(t *testing.T) {
	s := snapshotOf(claimWith(t, "status: {conditions: [{type: Theirs, status: 'True'}, {type: Stalled, status: 'True'}], axle: {environment: prod}}"), copyOn("a", "Ready"))
	p := &plan{placement: placedWith(t, "{}"), complete: true}
	statusLater := func() map[string]any {
		s.now = s.now.Add(time.Hour)
		next, err := nextStatus(s, p, claimConditions(s, p, nil), time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		s.claim.Object["status"] = next
		return next
	}
	first := statusLater()
	if diff := cmp.Diff(first, statusLater()); diff != "" {
		t.Errorf("(-first +second):\n%s", diff)
	}
	if text := fmt.Sprint(first); !strings.Contains(text, "Theirs") || strings.Contains(text, "Stalled") || field.Text(first, "axle", "environment") != "prod" {
		t.Errorf("the status is %s", text)
	}
	if p = (&plan{}); !cmp.Equal(statusLater()["placement"], first["placement"]) || first["placement"] == nil {
		t.Error("a reconcile without a plan did not keep status.placement")
	}
}

func TestTheSummaryOfManyCopiesIsBounded(t *testing.T) {
	var copies []*composite
	for i := range 100 {
		copies = append(copies, copyOn(fmt.Sprintf("%03d", i), "Ready", "Healthy=False"))
	}
	got := placementStatus(newCopySet(compositeKey("web-050"), copies...), &placementPlan{}, "prod")
	if got.Copies != 100 || got.Ready != 100 || got.Healthy != 0 || got.Primary != "050" || len(got.Spokes) != maxSpokesListed || len(got.Failing) != maxFailingListed {
		t.Errorf("the summary is %+v", got)
	}
}

func TestAStatusIsHeldBackOnlyWhileMoreIsAboutToCome(t *testing.T) {
	for name, tt := range map[string]struct {
		copies []*composite
		load   load
		want   time.Duration
	}{
		"no copy":                   {},
		"the only copy reports":     {copies: []*composite{copyOn("", "Ready=False")}},
		"one of two reports":        {copies: []*composite{copyOn("a", "Ready"), copyOn("b")}, load: load{queued: true}, want: shortHold},
		"none reports":              {copies: []*composite{copyOn("")}, want: idleHold},
		"none reports, under load":  {copies: []*composite{copyOn("")}, load: load{compositesChanging: true}, want: busyHold},
		"only a deleted one report": {copies: []*composite{copyOn("", "deleting", "Ready")}, want: idleHold},
	} {
		if got := statusHold(tt.copies, tt.load); got != tt.want {
			t.Errorf("%s: it is held for %s, want %s", name, got, tt.want)
		}
	}
}

func TestDetailsThatKeepChangingAreWrittenEverMoreRarely(t *testing.T) {
	var m detailsMemory
	now := noon
	write := func() time.Duration {
		started := now
		for wait := m.wait(now, shortHold); wait > 0; wait = m.wait(now, shortHold) {
			now = now.Add(wait)
		}
		m.wrote(now, true)
		return now.Sub(started)
	}
	for i, seconds := range []time.Duration{1, 1, 2, 4, 8, 16, 32, 60, 60} {
		if got := write(); got != seconds*time.Second {
			t.Errorf("write %d waited %s, want %ds", i, got, seconds)
		}
	}
	now = now.Add(3 * detailsRate.MaxInterval)
	if first, second := write(), write(); first != shortHold || second != detailsRate.Interval {
		t.Errorf("after a calm the writes waited %s and %s", first, second)
	}
}

func TestTheCountOfOmittedSpokesAloneIsNoChange(t *testing.T) {
	omitting := func(name string, n int64) map[string]any { return map[string]any{"omitted": map[string]any{name: n}} }
	if !sameDetails(omitting("spokes", 5), omitting("spokes", 6)) || sameDetails(map[string]any{}, omitting("spokes", 1)) ||
		sameDetails(omitting("drifted", 5), omitting("drifted", 6)) {
		t.Error("only a count of spokes that was there before may be overlooked")
	}
}
