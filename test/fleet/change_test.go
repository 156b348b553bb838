package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// composeWithConfigs takes the proxy's tag from the EnvironmentConfig that has the copy's spoke as a label.
func (s stage) composeWithConfigs() {
	s.Helper()
	env.Hub.Applyf(s, strings.Replace(composition, "  pipeline:\n", `  pipeline:
    - step: environment
      functionRef: {name: function-environment-configs}
      input:
        apiVersion: environmentconfigs.fn.crossplane.io/v1beta1
        kind: Input
        spec: {environmentConfigs: [{type: Selector, selector: {matchLabels: [{key: spoke, valueFromFieldPath: spec.fleet.spoke}]}}]}
`, 1), s.composition, "{{ $env.proxy }}")
}

func (s stage) config(short, data string) {
	s.Helper()
	env.Hub.Applyf(s, "{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: %[1]s, labels: {spoke: %[1]s}}, data: {%[2]s}}", s.spoke(short).Name, data)
}

// waitChange waits until the change with that number is in the phase.
func waitChange(t *testing.T, claim testenv.Ref, number int64, phase string) testenv.Resource {
	t.Helper()
	return env.Hub.Wait(t, claim, func(r testenv.Resource) error {
		return testenv.Expect(r.Int("status.rollout.number") == number && r.Str("status.rollout.phase") == phase, "change %d is not %s", number, phase)
	})
}

func waitHistory(t *testing.T, claim testenv.Ref, want ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var got []string
		for _, c := range xr.ReadHistory(env.Hub.Get(t, claim)).Changes {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%d %s %s", c.Number, c.Outcome, strings.Join(c.Places, ", "))))
		}
		return testenv.Expect(slices.Equal(got, want), "the history is %q, want %q", got, want)
	})
}

// axleFails runs a command that must fail, and checks that it says each of the words.
func axleFails(t *testing.T, command string, words ...string) {
	t.Helper()
	got := env.Run(t, strings.Fields(command)...)
	check(t, testenv.Expect(got.Code != 0, "`axle %s` succeeded: %s", command, got.Stdout))
	expectWords(t, got.Stderr, words...)
}

func TestAnEditToAnEnvironmentConfigIsAChange(t *testing.T) {
	t.Parallel()
	s := stage{T: t}.next(longDeadline, "a", "b")
	s.composition = s.name
	s.config("a", "proxy: v1")
	s.config("b", "proxy: v1")
	s.config("c", "proxy: v1")
	s.composeWithConfigs()
	claim := s.claim("")
	waitHealthy(t, claim)
	untouched := env.Hub.Get(t, xsite.Named(xr.CopyName(env.Hub.Get(t, claim).Unstructured, s.spoke("a").Name)))

	axle(t, "rollout pause web -n "+s.name)
	s.config("c", "proxy: unread")
	s.config("b", "proxy: broken")
	check(t, testenv.Expect(waitChange(t, claim, 2, "Paused").Int("status.rollout.updated") == 1, "the copy that reads no new config is waited for"))
	s.expectImage("b", proxyImage, "proxy:v1")

	s.define(shortDeadline)
	axle(t, "rollout resume web -n "+s.name)
	expectWords(t, waitChange(t, claim, 2, "Undone").Str("status.rollout.message"), s.spoke("b").Name)
	cluster().WaitField(t, s.workload("b"), proxyImage, "proxy:v1")

	s.define(longDeadline)
	s.config("b", "proxy: v2")
	axle(t, "rollout status web --wait -n "+s.name, "Complete", "2/2")
	s.expectImage("b", proxyImage, "proxy:v2")
	edited := "EnvironmentConfig " + s.spoke("b").Name
	waitHistory(t, claim, "1 Complete", "2 Undone "+edited, "3 Complete "+edited)
	check(t, testenv.Expect(env.Hub.Get(t, untouched.Ref()).GetGeneration() == untouched.GetGeneration(), "a copy that reads no new config was changed"))

	// An undo that comes before any wave is used up once the edit is taken back.
	axle(t, "rollout pause web -n "+s.name)
	s.config("b", "proxy: v3")
	waitChange(t, claim, 4, "Paused")
	axle(t, "rollout undo web -n "+s.name)
	waitChange(t, claim, 4, "Undone")
	s.config("b", "proxy: v2")
	waitChange(t, claim, 5, "Complete")
	s.config("b", "proxy: v4")
	waitChange(t, claim, 6, "Paused")
}

func TestANestedCompositionMeetsTheGatesAndIsUndone(t *testing.T) {
	t.Parallel()
	dev := newStage(t, shortDeadline, "a")
	prod := dev.next("placement: {}, rollout: {after: "+dev.name+"}", "a")
	env.Hub.Applyf(t, `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: outer-%[1]s}, spec: {
  compositeTypeRef: {apiVersion: fleet.test/v1, kind: XSite},
  resources: [{name: inner, base: {apiVersion: fleet.test/v1, kind: XSite, spec: {compositionRef: {name: %[1]s}}},
    patches: [{fromFieldPath: spec.claimRef, toFieldPath: spec.claimRef}]}]}}`, dev.composition)
	var claims []testenv.Ref
	for _, s := range []stage{dev, prod} {
		s.composition = "outer-" + s.composition
		claims = append(claims, s.claim(""))
	}
	waitHealthy(t, claims[0])
	waitHealthy(t, claims[1])

	dev.compose("broken")
	waitChange(t, claims[0], 2, "Undone")
	dev.revision("state", "Undone")
	prod.revision("waitingFor", "Upstream")
	cluster().WaitField(t, dev.workload("a"), proxyImage, "proxy:v1")
	check(t, testenv.Expect(cluster().Get(t, prod.workload("a")).GetGeneration() == 1, "prod was touched"))

	dev.define(longDeadline)
	dev.compose("v2")
	waitChange(t, claims[0], 3, "Complete")
	cluster().WaitField(t, prod.workload("a"), proxyImage, "proxy:v2")
	waitHistory(t, claims[1], "1 Complete", "2 Complete the revision of Composition "+dev.composition)
}

func TestAClaimMadeDuringATrialGoesBackWithTheRevision(t *testing.T) {
	t.Parallel()
	s := newStage(t, longDeadline, "a")
	old := s.claimNamed("old", "")
	good := waitHealthy(t, old).Str("status.rollout.revision")
	s.compose("broken")
	waitChange(t, old, 2, "Progressing")
	made := []testenv.Ref{s.claim(""), s.claimNamed("manual", "compositionUpdatePolicy: Manual")}
	cluster().WaitField(t, s.workload("a"), proxyImage, "proxy:broken")
	waitChange(t, made[1], 1, "Complete")

	axle(t, "rollout undo old -n "+s.name)
	for _, claim := range made {
		check(t, testenv.Expect(waitChange(t, claim, 2, "Complete").Str("status.rollout.revision") == good, "%s is not on the good revision", claim))
	}
	s.expectImage("a", proxyImage, "proxy:v1")
	axle(t, "rollout status web --wait -n "+s.name, good)
}

func TestClaimsThatHadFailedGetNoRevisionBlamed(t *testing.T) {
	t.Parallel()
	s := newStage(t, longDeadline, "a")
	well, undone := s.claim(""), s.claimNamed("undone", "")
	never := s.claimNamed("never", "tag: broken")
	waitHealthy(t, well)
	waitHealthy(t, undone)
	axle(t, "rollout pause web -n "+s.name)
	s.define(shortDeadline)
	s.claimNamed("undone", "tag: broken")
	waitChange(t, undone, 2, "Undone")

	s.compose("v2")
	waitChange(t, undone, 3, "Undone")
	expectWords(t, waitChange(t, never, 2, "Complete").Str("status.rollout.message"), "had not been Healthy before")
	s.define(longDeadline)
	axle(t, "rollout resume web -n "+s.name)
	waitChange(t, well, 2, "Complete")
	expectWords(t, s.revision("state", "Healthy")["message"].(string), s.name+"/never does not count")
}

func TestRolloutCommandsFailWhereTheyWouldDoNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t, longDeadline, "a")
	claim, web, all := s.claim(""), " web -n "+s.name, " --environment "+s.name
	waitHealthy(t, claim)
	axleFails(t, "rollout resume"+web, "is not paused")
	axleFails(t, "rollout retry"+all, "no undone change")
	axleFails(t, "rollout undo"+web, "no earlier state")
	axle(t, "rollout pause"+all)
	axleFails(t, "rollout resume"+web, "axle rollout resume"+all)
	axle(t, "rollout pause"+web)
	axle(t, "rollout resume"+web, "but its Environment is paused")
	axle(t, "rollout resume"+all)

	s.claim("tag: v2")
	waitChange(t, claim, 2, "Complete")
	axle(t, "rollout undo"+web, "change 2")
	axleFails(t, "rollout undo"+web, "undone already")
	waitChange(t, claim, 2, "Undone")
	axleFails(t, "rollout resume"+web, "axle rollout retry site/web")
	axleFails(t, "rollout retry"+all, "undone on request")
}
