package rollout

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

// claimWith returns the claim App dev/shop, with annotations and a status given as YAML.
func claimWith(t *testing.T, annotations, status string) hubclient.Claim {
	t.Helper()
	u := &unstructured.Unstructured{}
	manifest := fmt.Sprintf("{apiVersion: example.org/v1, kind: App, metadata: {namespace: dev, name: shop, annotations: {%s}}, status: {%s}}", annotations, status)
	if err := yaml.Unmarshal([]byte(manifest), u); err != nil {
		t.Fatal(err)
	}
	return hubclient.Claim{Unstructured: u}
}

func environment(paused bool, revisions ...fleetv1.RevisionStatus) *fleetv1.Environment {
	env := &fleetv1.Environment{Status: fleetv1.EnvironmentStatus{Revisions: revisions}}
	env.Name, env.Annotations = "dev", map[string]string{fleetv1.AnnotationRolloutPaused: fmt.Sprint(paused)}
	return env
}

func outcome(message string, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return message
}

const (
	pausedByUser = fleetv1.AnnotationRolloutPaused + `: "true"`
	undoOfA      = fleetv1.AnnotationUndo + ": a"
	undoneA      = "rollout: {phase: Undone, change: a}"
)

func TestResumeSaysWhatElseStopsTheRollout(t *testing.T) {
	const notPaused = "error: App dev/shop is not paused by `axle rollout pause`"
	for name, tc := range map[string]struct {
		annotations, status string
		env                 *fleetv1.Environment
		want                string
	}{
		"paused":                        {pausedByUser, "", environment(false), "App dev/shop is resumed"},
		"not paused":                    {"", "", environment(false), notPaused},
		"the Environment is paused too": {pausedByUser, "", environment(true), "App dev/shop is resumed, but its Environment is paused: run `axle rollout resume --environment dev`"},
		"the Environment is unreadable": {"", "rollout: {phase: Paused}", nil, notPaused + "; its Environment is paused, which only an administrator can end"},
		"undone":                        {pausedByUser, undoneA, environment(false), "App dev/shop is resumed, but its change was undone: run `axle rollout retry app/shop -n dev`"},
	} {
		claim := claimWith(t, tc.annotations, tc.status)
		if got := outcome(planResume(Subject{&claim, tc.env}, []hubclient.Claim{claim})); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	got := outcome(planResume(Subject{Environment: environment(true)}, []hubclient.Claim{claimWith(t, "", ""), claimWith(t, pausedByUser, "")}))
	if want := "Environment dev is resumed, but 1 of its claims have a pause of their own: run `axle rollout resume app/shop -n dev`"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAChangeThatAUserUndidIsRetriedOnlyByName(t *testing.T) {
	healthy, failed, undoneByUser := claimWith(t, "", "rollout: {phase: Complete}"), claimWith(t, "", undoneA), claimWith(t, undoOfA, undoneA)
	const left = "; 1 were undone on request, and need a retry of their own: run `axle rollout retry app/shop -n dev`"
	for name, tc := range map[string]struct {
		claim  *hubclient.Claim
		claims []hubclient.Claim
		want   string
	}{
		"a healthy claim":          {&healthy, []hubclient.Claim{healthy}, "error: App dev/shop has no undone change to try again"},
		"a failed claim":           {&failed, []hubclient.Claim{failed}, "App dev/shop will try its undone change again"},
		"a user's undo":            {&undoneByUser, []hubclient.Claim{undoneByUser}, "App dev/shop will try its undone change again"},
		"an Environment with both": {nil, []hubclient.Claim{healthy, failed, undoneByUser}, "1 claims of Environment dev will try their undone changes again" + left},
		"only a user's undo in it": {nil, []hubclient.Claim{undoneByUser}, "error: Environment dev has no undone change to try again" + left},
	} {
		if got := outcome(planRetry(Subject{tc.claim, environment(false)}, tc.claims)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestUndoNeedsAnObservedChangeWithAnEarlierState(t *testing.T) {
	for name, tc := range map[string]struct {
		annotations string
		status      fleetv1.RolloutStatus
		seen        bool
		want        string
	}{
		"undoable":          {"", fleetv1.RolloutStatus{Change: "a", Undoable: true}, true, "<nil>"},
		"paused":            {keys.AnnotationPaused + `: "true"`, fleetv1.RolloutStatus{Undoable: true}, true, "stops an undo too"},
		"undone by the hub": {"", fleetv1.RolloutStatus{Change: "a", Attempt: "1"}, true, "undone already"},
		"asked for already": {undoOfA, fleetv1.RolloutStatus{Change: "a"}, false, "undone already"},
		"not observed":      {"", fleetv1.RolloutStatus{Change: "a", Undoable: true}, false, "has not seen"},
		"the first change":  {"", fleetv1.RolloutStatus{Change: "a"}, true, "no earlier state"},
	} {
		if err := checkUndoable(claimWith(t, tc.annotations, ""), Progress{RolloutStatus: tc.status, Seen: tc.seen}); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestARolloutIsDoneOnlyIfObservedCompleteAndHealthy(t *testing.T) {
	const healthy = `{type: Healthy, status: "True"}`
	type result struct {
		done, failed bool
		message      string
	}
	for name, tc := range map[string]struct {
		phase      fleetv1.RolloutPhase
		seen       bool
		conditions string
		want       result
	}{
		"complete":     {fleetv1.RolloutComplete, true, healthy, result{done: true}},
		"not observed": {fleetv1.RolloutComplete, false, healthy, result{message: "waiting for the hub to see the latest change"}},
		"not Healthy":  {fleetv1.RolloutComplete, true, `{type: Healthy, status: "False", message: crashing}`, result{message: "crashing"}},
		"undone":       {fleetv1.RolloutUndone, true, healthy, result{failed: true}},
		"stalled":      {fleetv1.RolloutProgressing, false, `{type: Stalled, status: "True", message: invalid}`, result{failed: true, message: "invalid"}},
	} {
		p := summarize(Progress{RolloutStatus: fleetv1.RolloutStatus{Phase: tc.phase}, Seen: tc.seen}, claimWith(t, "", "conditions: ["+tc.conditions+"]").Unstructured)
		if got := (result{p.Done, p.Failed, p.Message}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestAPromotionIsAnsweredOnceTheRevisionHasPassedItsGate(t *testing.T) {
	approved := fleetv1.RevisionStatus{Composition: "app", Candidate: "v2"}
	for name, tc := range map[string]struct {
		current, candidate string
		gate               fleetv1.Gate
		forced, want       bool
	}{
		"entered":                {"v2", "", "", false, true},
		"still awaits approval":  {"v1", "v2", fleetv1.GateApproval, false, false},
		"soaks":                  {"v1", "v2", fleetv1.GateSoak, false, true},
		"superseded":             {"v1", "v3", fleetv1.GateApproval, false, true},
		"forced and not through": {"v1", "v2", fleetv1.GateSoak, true, false},
		"forced and paused":      {"v1", "v2", fleetv1.GateResume, true, true},
	} {
		env := environment(false, fleetv1.RevisionStatus{Composition: "app", Current: tc.current, Candidate: tc.candidate, WaitingFor: tc.gate})
		if _, answered, err := promotionResult(env, approved, tc.forced); err != nil || answered != tc.want {
			t.Errorf("%s: got %v, %v, want %v", name, answered, err, tc.want)
		}
	}
}
