package converge

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/health"
	"github.com/axle-hub/axle/internal/converge/restart"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func TestOnlyAResourceThatHasItsManifestCanBeHealthy(t *testing.T) {
	s := specOf(configMap(""))
	exists, absent := observed(after(applyOf(s))), observed(nil)
	refused, byStatus := &Problem{ApplyRefused, "no"}, Health{}
	for name, c := range map[string]struct {
		o       observation
		a       assessment
		problem *Problem
		want    Health
	}{
		"current":             {o: exists, a: assessment{current: true}, problem: refused, want: byStatus},
		"terminating":         {o: observed(after(applyOf(s), terminating)), want: byStatus},
		"not applied yet":     {o: exists, want: Health{Progressing, "the latest change has not been applied yet"}},
		"an apply that fails": {o: exists, problem: &Problem{ApplyFailed, "later"}, want: Health{Progressing, "later"}},
		"a refused change":    {o: exists, problem: refused, want: Health{Degraded, "no"}},
		"a refused creation":  {o: absent, problem: refused, want: Health{Missing, "no"}},
		"absent":              {o: absent, want: Health{Missing, "ConfigMap shop/c does not exist"}},
		"deleted":             {o: absent, a: assessment{deleted: true}, want: Health{Missing, "ConfigMap shop/c has been deleted"}},
		"not watched":         {o: observation{live: exists.live, unwatched: errors.New("forbidden")}, a: assessment{current: true}, want: Health{Unknown, "forbidden"}},
	} {
		r, _ := newReport(s, c.o, c.a, c.problem, &history{}, false)
		expect(t, name, r.Health, c.want)
	}
}

func TestARemovedJobKeepsItsOutcome(t *testing.T) {
	s := specOf(manifestOf("batch/v1", "Job", "spec: {ttlSecondsAfterFinished: 0}"))
	for condition, want := range map[string]HealthState{"Complete": Healthy, "Failed": Degraded, "Suspended": Unknown} {
		h := history{delivered: s.digest}
		h.record(s, after(applyOf(s), editBy("job-controller", `status: {conditions: [{type: `+condition+`, status: "True"}]}`)))
		r, _ := newReport(s, observed(nil), assessAbsent(s, &h), nil, &h, false)
		r = completeReport(r, s, &h, nil, redact.New(nil))
		expect(t, condition, r.Health.State, want)
		expect(t, condition+" is recorded", r.Finished == s.digest+"/"+condition, want != Unknown)
		expect(t, "delivered", r.Delivered, s.digest)
	}
}

func TestAnInvalidSpecIsReportedAsSuch(t *testing.T) {
	reportOf := func(o observation, problem *Problem, options ...option) Report {
		r, _ := newReport(specOf(configMap(""), options...), o, assessment{}, problem, &history{}, false)
		return r
	}
	_, nameErr := parseSpec(Desired{Manifest: toJSON("{apiVersion: v1, kind: ConfigMap}")})
	_, jsonErr := parseSpec(Desired{Manifest: []byte("[planted]")})
	badNamespace := observed(nil)
	badNamespace.ref.Namespace = "Not_A_Name"
	for want, r := range map[string]Report{
		"the health rule is not valid":    reportOf(observed(nil), nil, func(d *Desired) { d.HealthRule = "object." }),
		"the readiness rule is not valid": reportOf(observed(nil), nil, func(d *Desired) { d.ReadyRule = "planted" }, withheld),
		"cannot be a namespace's name":    reportOf(badNamespace, &Problem{Reason: WaitingForNamespace}),
		"needs an apiVersion":             invalidReport(Desired{}, nameErr),
		"not a JSON object":               invalidReport(Desired{}, jsonErr),
	} {
		if !r.Problem.is(InvalidDesired) || !strings.Contains(r.Problem.Message, want) || strings.Contains(r.Problem.Message, "planted") {
			t.Errorf("got %+v, want %q", r.Problem, want)
		}
	}
}

func TestAnInvalidIgnoredPathStopsTheReconcileBeforeAnyRequest(t *testing.T) {
	var withoutClient reconciler
	r, err := withoutClient.reconcile(t.Context(), Desired{Manifest: toJSON(configMap("")), Create: true, Update: true, Ignore: []string{"/data/a"}})
	expect(t, "error", err, nil)
	expect(t, "problem", r.Problem, &Problem{InvalidDesired, `drift.ignore: field path "/data/a": separate fields with dots, as in spec.replicas`})
}

func TestAnAgentReportsALostMarkAsNotCurrent(t *testing.T) {
	o, a := observed(after(editBy("kubectl", configMap("")))), assessment{current: true, unmarked: true}
	r, _ := newReport(specOf(configMap("")), o, a, nil, &history{}, true)
	expect(t, "current", r.Current, false)
	r, _ = newReport(specOf(configMap(""), reportOnly), o, a, nil, &history{}, true)
	expect(t, "current under report only", r.Current, true)
}

func TestASecretValueIsOnlyInTheUnredactedPartOfAReport(t *testing.T) {
	s := specOf(configMap("k: planted-value"), sensitive("data.k"), func(d *Desired) { d.Reveal = true })
	secrets := newResource(s, nil, nil).secrets
	live := after(applyOf(s), editBy("kubectl", `{data: {copy: planted-value}, metadata: {annotations: {`+compare.LastApplied+`: planted-earlier}}}`))
	shown, unredacted := encodeLive(s, live, secrets)
	r := completeReport(Report{Live: shown, Health: Health{Degraded, "bad planted-value"}, Problem: &Problem{ApplyRefused, "bad planted-value"}}, s, &history{}, nil, secrets)
	fromAgent := mergeAgentReport(Report{}, &Report{Live: encode(map[string]any{"data": live.Object["data"]})}, s, secrets)
	if text := string(encode([]any{r, fromAgent, s.ForObserver()})); strings.Contains(text, "planted") || strings.Contains(text, "managedFields") {
		t.Errorf("too much is shown: %s", text)
	}
	expect(t, "revealed", strings.Contains(string(unredacted), "planted-value"), true)
}

func TestAnUnreadableClusterIsAProblemUnlessItsAgentSeesNothingToDo(t *testing.T) {
	type outcome struct {
		current bool
		health  HealthState
		reason  Reason
	}
	healthy := Health{State: Healthy}
	for name, c := range map[string]struct {
		last, agent *Report
		want        outcome
	}{
		"no report yet":              {want: outcome{false, Unknown, CannotObserve}},
		"a report of this revision":  {last: &Report{Revision: "1", Current: true, Health: healthy}, want: outcome{true, Unknown, CannotObserve}},
		"a report of an earlier one": {last: &Report{Revision: "0", Current: true}, want: outcome{false, Unknown, CannotObserve}},
		"the agent sees all well":    {agent: &Report{Current: true, Health: healthy}, want: outcome{true, Healthy, ""}},
		"the agent sees drift":       {agent: &Report{Current: true, Drifted: true, Health: healthy}, want: outcome{true, Healthy, ApplyFailed}},
	} {
		r := unreadableReport(specOf(configMap("")), c.last, c.agent, nil, errors.New("down"))
		expect(t, name, outcome{r.Current, r.Health.State, reasonOf(r.Problem)}, c.want)
	}
}

func TestAnAgentsHealthCountsOnlyForTheLatestState(t *testing.T) {
	h := &history{uid: "u1", version: "7"}
	for metadata, want := range map[string]bool{
		`{uid: u1, resourceVersion: "7"}`: true, `{uid: u1, resourceVersion: "6"}`: false,
		`{uid: u1, resourceVersion: "8"}`: false, `{uid: u2, resourceVersion: "7"}`: false,
	} {
		expect(t, metadata, agentSawLatest(&Report{Current: true, Live: toJSON("metadata: " + metadata)}, h), want)
	}
}

func TestAWorkloadIsNotHealthyBeforeItsRestart(t *testing.T) {
	changed := []restart.Source{{Kind: restart.Secret, Name: "s"}}
	expect(t, "healthy", healthBeforeRestart(Health{State: Healthy}, configMapRef, changed), Health{Progressing, "its pods have yet to restart for a change of Secret shop/s"})
	expect(t, "degraded", healthBeforeRestart(Health{State: Degraded}, configMapRef, changed), Health{State: Degraded})
}

func TestIllHealthCountsFromWhenItsGenerationWasFirstSeen(t *testing.T) {
	var d diagnosis
	applied, later := noon.Add(-time.Hour), noon.Add(time.Minute)
	expect(t, "for a new engine", d.markUnhealthy(1, applied, noon), applied.Add(time.Second))
	expect(t, "the same generation", d.markUnhealthy(1, applied, later), applied.Add(time.Second))
	expect(t, "a new generation", d.markUnhealthy(2, applied, later), later)
}

func TestACauseKeepsItsFirstWording(t *testing.T) {
	var d diagnosis
	says := func(key, message string) string {
		return d.stableVerdict(health.Cause{Key: key, Verdict: health.Verdict{Message: message}}, key != "", health.Verdict{Message: "none"}).Message
	}
	expect(t, "messages", []string{says("pull", "first"), says("pull", "second"), says("crash", "third"), says("", "")}, []string{"first", "first", "third", "none"})
}

func TestADetailIsDecodedOnlyFromASecretsData(t *testing.T) {
	from := after(editBy("kubectl", "{data: {k: b25l}, spec: {ports: [80]}}"))
	for _, c := range []struct{ kind, path, want string }{
		{"Secret", "data.k", "one"}, {"ConfigMap", "data.k", "b25l"}, {"Service", "spec.ports", "[80]"}, {"Secret", "data.absent", ""},
	} {
		value, ok := detailValue(from, Detail{Target: Target{APIVersion: "v1", Kind: c.kind}, FieldPath: c.path})
		expect(t, c.kind+" "+c.path, []any{string(value), ok}, []any{c.want, c.want != ""})
	}
}
