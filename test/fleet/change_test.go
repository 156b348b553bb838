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

// change waits until the change with that number is in the phase.
func (s stage) change(claim testenv.Ref, number int64, phase string) testenv.Resource {
	s.Helper()
	return env.Hub.Wait(s, claim, func(r testenv.Resource) error {
		return testenv.Expect(r.Int("status.rollout.number") == number && r.Str("status.rollout.phase") == phase, "change %d is not %s", number, phase)
	})
}

func (s stage) history(claim testenv.Ref, want ...string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		var got []string
		for _, c := range xr.ReadHistory(env.Hub.Get(s, claim)).Changes {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%d %s %s", c.Number, c.Outcome, strings.Join(c.Places, ", "))))
		}
		return testenv.Expect(slices.Equal(got, want), "the history is %q, want %q", got, want)
	})
}

// refused runs a command that must fail, and checks that it says each of the words.
func (s stage) refused(command string, words ...string) {
	s.Helper()
	got := env.Run(s, strings.Fields(command)...)
	s.check(testenv.Expect(got.Code != 0, "`axle %s` succeeded: %s", command, got.Stdout))
	s.contains(got.Stderr, words...)
}

func TestAnEditToAnEnvironmentConfigIsAChange(t *testing.T) {
	t.Parallel()
	s := stage{T: t}.next(patient, "a", "b")
	s.composition = s.name
	s.config("a", "proxy: v1")
	s.config("b", "proxy: v1")
	s.config("c", "proxy: v1")
	s.composeWithConfigs()
	claim := s.claim("")
	s.healthy(claim)
	untouched := env.Hub.Get(t, xsite.Named(xr.CopyName(env.Hub.Get(t, claim).Unstructured, s.spoke("a").Name)))

	s.axle("rollout pause web -n " + s.name)
	s.config("c", "proxy: unread")
	s.config("b", "proxy: broken")
	s.check(testenv.Expect(s.change(claim, 2, "Paused").Int("status.rollout.updated") == 1, "the copy that reads no new config is waited for"))
	s.expectImage("b", proxyImage, "proxy:v1")

	s.define(hasty)
	s.axle("rollout resume web -n " + s.name)
	s.contains(s.change(claim, 2, "Undone").Str("status.rollout.message"), s.spoke("b").Name)
	cluster().WaitField(t, s.workload("b"), proxyImage, "proxy:v1")

	s.define(patient)
	s.config("b", "proxy: v2")
	s.axle("rollout status web --wait -n "+s.name, "Complete", "2/2")
	s.expectImage("b", proxyImage, "proxy:v2")
	edited := "EnvironmentConfig " + s.spoke("b").Name
	s.history(claim, "1 Complete", "2 Undone "+edited, "3 Complete "+edited)
	s.check(testenv.Expect(env.Hub.Get(t, untouched.Ref()).GetGeneration() == untouched.GetGeneration(), "a copy that reads no new config was changed"))

	// An undo that comes before any wave is used up once the edit is taken back.
	s.axle("rollout pause web -n " + s.name)
	s.config("b", "proxy: v3")
	s.change(claim, 4, "Paused")
	s.axle("rollout undo web -n " + s.name)
	s.change(claim, 4, "Undone")
	s.config("b", "proxy: v2")
	s.change(claim, 5, "Complete")
	s.config("b", "proxy: v4")
	s.change(claim, 6, "Paused")
}

func TestANestedCompositionMeetsTheGatesAndIsUndone(t *testing.T) {
	t.Parallel()
	dev := newStage(t, hasty, "a")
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
	dev.healthy(claims[0])
	prod.healthy(claims[1])

	dev.compose("broken")
	dev.change(claims[0], 2, "Undone")
	dev.revision("state", "Undone")
	prod.revision("waitingFor", "Upstream")
	cluster().WaitField(t, dev.workload("a"), proxyImage, "proxy:v1")
	prod.check(testenv.Expect(cluster().Get(t, prod.workload("a")).GetGeneration() == 1, "prod was touched"))

	dev.define(patient)
	dev.compose("v2")
	dev.change(claims[0], 3, "Complete")
	cluster().WaitField(t, prod.workload("a"), proxyImage, "proxy:v2")
	prod.history(claims[1], "1 Complete", "2 Complete the revision of Composition "+dev.composition)
}

func TestAClaimMadeDuringATrialGoesBackWithTheRevision(t *testing.T) {
	t.Parallel()
	s := newStage(t, patient, "a")
	old := s.claimNamed("old", "")
	good := s.healthy(old).Str("status.rollout.revision")
	s.compose("broken")
	s.change(old, 2, "Progressing")
	made := []testenv.Ref{s.claim(""), s.claimNamed("manual", "compositionUpdatePolicy: Manual")}
	cluster().WaitField(t, s.workload("a"), proxyImage, "proxy:broken")
	s.change(made[1], 1, "Complete")

	s.axle("rollout undo old -n " + s.name)
	for _, claim := range made {
		s.check(testenv.Expect(s.change(claim, 2, "Complete").Str("status.rollout.revision") == good, "%s is not on the good revision", claim))
	}
	s.expectImage("a", proxyImage, "proxy:v1")
	s.axle("rollout status web --wait -n "+s.name, good)
}

func TestClaimsThatHadFailedGetNoRevisionBlamed(t *testing.T) {
	t.Parallel()
	s := newStage(t, patient, "a")
	well, undone := s.claim(""), s.claimNamed("undone", "")
	never := s.claimNamed("never", "tag: broken")
	s.healthy(well)
	s.healthy(undone)
	s.axle("rollout pause web -n " + s.name)
	s.define(hasty)
	s.claimNamed("undone", "tag: broken")
	s.change(undone, 2, "Undone")

	s.compose("v2")
	s.change(undone, 3, "Undone")
	s.contains(s.change(never, 2, "Complete").Str("status.rollout.message"), "had not been Healthy before")
	s.define(patient)
	s.axle("rollout resume web -n " + s.name)
	s.change(well, 2, "Complete")
	s.contains(s.revision("state", "Healthy")["message"].(string), s.name+"/never does not count")
}

func TestRolloutCommandsFailWhereTheyWouldDoNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t, patient, "a")
	claim, web, all := s.claim(""), " web -n "+s.name, " --environment "+s.name
	s.healthy(claim)
	s.refused("rollout resume"+web, "is not paused")
	s.refused("rollout retry"+all, "no undone change")
	s.refused("rollout undo"+web, "no earlier state")
	s.axle("rollout pause" + all)
	s.refused("rollout resume"+web, "axle rollout resume"+all)
	s.axle("rollout pause" + web)
	s.axle("rollout resume"+web, "but its Environment is paused")
	s.axle("rollout resume" + all)

	s.claim("tag: v2")
	s.change(claim, 2, "Complete")
	s.axle("rollout undo"+web, "change 2")
	s.refused("rollout undo"+web, "undone already")
	s.change(claim, 2, "Undone")
	s.refused("rollout resume"+web, "axle rollout retry site/web")
	s.refused("rollout retry"+all, "undone on request")
}
