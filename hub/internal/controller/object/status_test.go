package object

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge"
)

// reported returns the outcome of a Healthy delivery, after change has been applied to its report.
func reported(change func(*converge.Report)) outcome {
	report := &converge.Report{Current: true, Live: []byte(`{"data":{"a":"one"}}`), Health: converge.Health{State: converge.Healthy}}
	if change != nil {
		change(report)
	}
	return outcome{View: delivery.View{Report: report}, target: settings}
}

func withProblem(reason converge.Reason) outcome {
	return reported(func(r *converge.Report) { r.Current, r.Problem = false, &converge.Problem{Reason: reason} })
}

func TestConditionsFollowTheOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		metadata string
		outcome  outcome
		want     string // the reasons of Synced, Healthy and Ready
	}{
		"delivered":            {outcome: reported(nil), want: "ReconcileSuccess Healthy Available"},
		"progressing":          {outcome: reported(func(r *converge.Report) { r.Health.State = converge.Progressing }), want: "ReconcileSuccess Progressing Available"},
		"refused":              {outcome: withProblem(converge.ApplyRefused), want: "ApplyRefused Degraded Unavailable"},
		"waiting for a CRD":    {outcome: withProblem(converge.WaitingForCRD), want: "WaitingForCRD Waiting Unavailable"},
		"a kind is not served": {outcome: outcome{err: fmt.Errorf("read: %w", watched.ErrNotServed)}, want: "Waiting Waiting Creating"},
		"invalid":              {outcome: outcome{err: invalidf("no")}, want: "InvalidSpec Degraded Creating"},
		"failed":               {outcome: outcome{err: errors.New("no")}, want: "ReconcileError Degraded Creating"},
		"out of reach":         {outcome: outcome{View: delivery.View{Obstacle: "away"}}, want: "SpokeUnavailable Waiting Creating"},
		"lost":                 {outcome: outcome{View: delivery.View{Obstacle: "away", Lost: true}}, want: "SpokeUnavailable Unknown Creating"},
		"paused":               {outcome: outcome{err: blocked.Stalledf(keys.ReasonReconcilePaused, "paused")}, want: "ReconcilePaused ReconcilePaused"},
		"being deleted":        {metadata: "deletionTimestamp: '2026-01-01T00:00:00Z'", outcome: outcome{err: blocked.Waitingf("in use")}, want: "Waiting Deleting Deleting"},
	} {
		next, _ := statusOf(newObject(t, c.metadata, ""), c.outcome)
		var reasons []string
		for _, conditionType := range []string{keys.Synced, keys.Healthy, keys.Ready} {
			if found := meta.FindStatusCondition(next.Conditions, conditionType); found != nil {
				reasons = append(reasons, found.Reason)
			}
		}
		equal(t, name, strings.Join(reasons, " "), c.want)
	}
}

func TestReadinessPolicies(t *testing.T) {
	conditions := func(ready, other string) string {
		return fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": %q}, {"type": "Other", "status": %q}]}}`, ready, other)
	}
	steps := []string{`{"status": {"phase": "none"}}`, conditions("False", "True"), conditions("True", "False"), conditions("True", "True")}
	for policy, want := range map[objectv1.ReadinessPolicy][4]string{
		"SuccessfulCreate":        {"True", "True", "True", "True"},
		objectv1.DeriveFromObject: {"False", "False", "True", "True"},
		objectv1.AllTrue:          {"False", "False", "False", "True"},
	} {
		for i, live := range steps {
			next, _ := statusOf(newObject(t, "", "readiness: {policy: "+string(policy)+"}"), reported(func(r *converge.Report) { r.Live = []byte(live) }))
			equal(t, string(policy)+" at "+live, string(meta.FindStatusCondition(next.Conditions, keys.Ready).Status), want[i])
		}
	}
}

func TestHowMuchAStatusHasChanged(t *testing.T) {
	for name, c := range map[string]struct {
		outcome outcome
		edited  bool
		want    statusChange
	}{
		"the same report":                   {outcome: reported(nil), want: unchanged},
		"no report after a restart":         {want: unchanged},
		"a spoke that is still connecting":  {outcome: outcome{View: delivery.View{Obstacle: "connecting"}}, want: unchanged},
		"a referent that has yet to report": {outcome: outcome{err: errNotReported}, want: unchanged},
		"a new mirror":                      {outcome: reported(func(r *converge.Report) { r.Live = []byte(`{}`) }), want: minor},
		"new health":                        {outcome: reported(func(r *converge.Report) { r.Health.State = converge.Degraded }), want: major},
		"new drift":                         {outcome: reported(func(r *converge.Report) { r.Drift = []converge.Drift{{Path: "data.a"}} }), want: major},
		"a new generation":                  {outcome: reported(nil), edited: true, want: newGeneration},
		"a new generation without a report": {edited: true, want: unchanged},
		"a new generation that has to wait": {outcome: withProblem(converge.WaitingForNamespace), edited: true, want: transient},
	} {
		object := newObject(t, "", "")
		object.Status, _ = statusOf(object, reported(nil))
		if c.edited {
			object.Generation++
		}
		_, got := statusOf(object, c.outcome)
		equal(t, name, got, c.want)
	}
}

func TestAWithheldObjectLosesTheValuesThatItsStatusAlreadyHad(t *testing.T) {
	object := newObject(t, "", "")
	object.Status, _ = statusOf(object, reported(func(r *converge.Report) { r.Drift = []converge.Drift{{Path: "data.a", Wanted: "one", Found: "one"}} }))
	object.Annotations = map[string]string{keys.AnnotationWithheld: "true"}
	next, _ := statusOf(object, outcome{err: invalidf("no")})
	if shown := fmt.Sprint(string(next.AtProvider.Manifest.Raw), next.Drift); strings.Contains(shown, "one") {
		t.Errorf("the status shows %s", shown)
	}
}

func TestAnObjectThatHasWrittenNothingOwesNothing(t *testing.T) {
	for change, want := range map[statusChange]time.Duration{newGeneration: 0, major: 0, minor: minorDelay, transient: minorDelay} {
		equal(t, fmt.Sprint("the delay of change ", change), writeDelay(&pace.Pacer{}, change, time.Now()), want)
	}
}

func TestChurnIsSpreadAfterABurst(t *testing.T) {
	var p pace.Pacer
	start, writes := time.Now(), 0
	for now := start; now.Sub(start) < time.Minute; now = now.Add(10 * time.Millisecond) {
		if writeDelay(&p, major, now) == 0 {
			p.Wrote(now, statusRate)
			writes++
		}
	}
	equal(t, "the writes in a minute of churn", writes, statusRate.Burst+int(time.Minute/statusRate.Interval)-1)
}

func TestEtcdsRefusalsOfALargeWriteGetAType(t *testing.T) {
	for text, want := range map[string]bool{"etcdserver: request is too large": true, "trying to send message larger than max": true, "timeout": false} {
		equal(t, text, apierrors.IsRequestEntityTooLargeError(typeSizeError(errors.New(text))), want)
	}
}
