package fleet_test

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A change that is meant to fail gets the short deadline, and one that is meant to pass the long one,
// so that no outcome depends on the machine's speed.
const (
	shortDeadline = "placement: {}, rollout: {deadline: 2s}"
	longDeadline  = "placement: {}, rollout: {deadline: 10m}"
)

func (s stage) steps(step string) int {
	return int(env.Axle.Metrics(s).Sum("axle_rollout_steps_total", "environment="+s.name, "step="+step))
}

// waitBroken returns once the claim knows that the spoke's copy is not Healthy on the broken image.
func (s stage) waitBroken(claim testenv.Ref, short string) {
	s.Helper()
	cluster().WaitField(s, s.workload(short), appImage, "app:broken")
	env.Hub.WaitField(s, claim, "status.placement.failing[0].spoke", s.spoke(short).Name)
}

func TestARevisionFailsInDevOrSoaksAndIsApprovedIntoProd(t *testing.T) {
	t.Parallel()
	const soak = 2 * time.Second
	dev := newStage(t, shortDeadline, "a")
	staging := dev.next("placement: {}, rollout: {after: "+dev.name+", soak: 2s}", "a")
	prod := dev.next("placement: {}, rollout: {after: "+staging.name+", approval: Manual, maxUnavailable: 1}", "a", "b")
	devClaim, stagingClaim, prodClaim := dev.claim(""), staging.claim(""), prod.claim("")
	waitHealthy(t, devClaim)
	waitHealthy(t, stagingClaim)
	first := waitHealthy(t, prodClaim).Str("status.rollout.revision")
	generation := env.Hub.Get(t, devClaim).GetGeneration()

	dev.compose("broken")
	expectWords(t, waitPhase(t, devClaim, "Undone").Str("status.rollout.message"), "not Healthy within 2s", dev.spoke("a").Name)
	cluster().WaitField(t, dev.workload("a"), proxyImage, "proxy:v1")
	broken := dev.revision("state", "Undone")["current"].(string)
	staging.revision("waitingFor", "Upstream")
	check(t, testenv.Expect(env.Hub.Get(t, devClaim).GetGeneration() == generation, "the claim's spec was rewritten"))
	waitHealthy(t, dev.claimNamed("meanwhile", ""))
	waitHealthy(t, dev.claimNamed("manual", "compositionUpdatePolicy: Manual"))

	pinned := prod.claimNamed("pinned", "compositionUpdatePolicy: Manual, compositionRevisionRef: {name: "+broken+"}")
	env.Hub.WaitCondition(t, pinned, "Stalled", "True", "RevisionNotPromoted")
	for _, workload := range []testenv.Ref{staging.workload("a"), prod.workload("a"), prod.workload("b")} {
		check(t, testenv.Expect(cluster().Get(t, workload).Str(proxyImage) == "proxy:v1" && cluster().Get(t, workload).GetGeneration() == 1, "%s was touched", workload))
	}

	dev.define(longDeadline)
	dev.compose("v2")
	cluster().WaitField(t, dev.workload("a"), proxyImage, "proxy:v2")
	dev.revision("state", "Healthy")
	cluster().WaitField(t, staging.workload("a"), proxyImage, "proxy:v2")
	second := prod.revision("waitingFor", "Approval")["candidate"].(string)
	since, err := time.Parse(time.RFC3339, dev.revision("state", "Healthy")["healthySince"].(string))
	check(t, err)
	for _, e := range env.Hub.List(t, testenv.Event, "") {
		if at, _ := time.Parse(time.RFC3339, e.Str("eventTime")); e.Str("reason") == "WaveStarted" && e.GetNamespace() == staging.name {
			check(t, testenv.Expect(at.Sub(since) >= soak, "the revision entered after a soak of %s", at.Sub(since)))
		}
	}
	staging.events("WaveStarted", 1)
	staging.expectImage("a", proxyImage, "proxy:v2")
	axle(t, "rollout status --environment "+prod.name, first, second, "Approval")
	meanwhile := prod.claimNamed("meanwhile", "placement: {count: 1}")
	check(t, testenv.Expect(waitHealthy(t, meanwhile).Str("status.rollout.revision") == first, "a new claim got the revision that waits"))
	env.Hub.Delete(t, meanwhile)
	env.Hub.WaitGone(t, meanwhile)
	prod.expectImage("a", proxyImage, "proxy:v1")

	axle(t, "promote "+prod.name+" "+prod.composition, second)
	prod.events("RolloutComplete", 1)
	waves := prod.events("WaveStarted", 2)
	for i, spoke := range []string{"a", "b"} {
		expectWords(t, waves[i], "goes to "+prod.spoke(spoke).Name)
		prod.expectImage(spoke, proxyImage, "proxy:v2")
	}
	axle(t, "rollout status web --wait -n "+prod.name, "Complete", "2/2")
	check(t, testenv.Expect(prod.steps("wave") == 2 && prod.steps("completed") == 1 && prod.steps("undone") == 0 && dev.steps("undone") == 1, "the steps are miscounted"))
}

func TestAFailedWaveReturnsEverySpokeAndWaitsToBeAsked(t *testing.T) {
	t.Parallel()
	s := newStage(t, longDeadline, "a", "b", "c")
	claim := s.claim("")
	waitHealthy(t, claim)
	s.claim("tag: v2, brokenOn: " + s.spoke("b").Name)
	s.waitBroken(claim, "b")
	s.expectImage("a", appImage, "app:v2")
	s.expectImage("c", appImage, "app:v1")

	s.define(shortDeadline)
	waitPhase(t, claim, "Undone")
	env.Hub.WaitCondition(t, claim, "Stalled", "True", "RolloutUndone", s.spoke("b").Name)
	s.define(longDeadline)
	s.join("d")
	for _, spoke := range []string{"a", "b", "c", "d"} {
		cluster().WaitField(t, s.workload(spoke), appImage, "app:v1")
	}
	env.Hub.WaitField(t, claim, "status.placement.healthy", 4)
	check(t, testenv.Expect(env.Hub.Get(t, claim).Str("spec.tag") == "v2" && s.steps("wave") == 2, "the spec was rewritten, or the change tried again"))
	check(t, testenv.Expect(env.Run(t, "rollout", "status", "web", "--wait", "-n", s.name).Code != 0, "status succeeded for an undone rollout"))

	axle(t, "rollout retry web -n "+s.name)
	s.waitBroken(claim, "b")
	s.claim("tag: v3")
	waitPhase(t, claim, "Complete")
	s.expectImage("d", appImage, "app:v3")
}

func TestPauseResumeAndUndoOfAChangeOfValues(t *testing.T) {
	t.Parallel()
	const domain = "metadata.annotations.domain"
	s := newStage(t, longDeadline+", values: {domain: one}", "a", "b")
	claim := s.claim("")
	waitHealthy(t, claim)

	axle(t, "rollout pause --environment "+s.name)
	s.define(longDeadline + ", values: {domain: two}")
	waitPhase(t, claim, "Paused")
	axle(t, "rollout pause web -n "+s.name)
	axle(t, "rollout resume --environment "+s.name)
	s.claim("tag: v2")
	check(t, testenv.Expect(waitPhase(t, claim, "Paused").Int("status.rollout.updated") == 0 && s.steps("wave") == 0, "a wave started during the pause"))

	axle(t, "rollout resume web -n "+s.name)
	waitPhase(t, claim, "Complete")
	s.events("WaveStarted", 2)
	s.expectImage("b", domain, "two")

	axle(t, "rollout undo web -n "+s.name)
	expectWords(t, waitPhase(t, claim, "Undone").Str("status.rollout.message"), "on request")
	for _, spoke := range []string{"a", "b"} {
		cluster().WaitField(t, s.workload(spoke), domain, "one")
	}
	axle(t, "rollout retry web -n "+s.name)
	waitPhase(t, claim, "Complete")
	s.expectImage("a", domain, "two")
}

func TestAForcedPromotionSkipsAnEnvironmentThatDoesNotUseTheComposition(t *testing.T) {
	t.Parallel()
	dev := newStage(t, "")
	prod := dev.next("placement: {}, rollout: {after: "+dev.name+"}", "a")
	waitHealthy(t, prod.claim(""))
	prod.compose("v2")
	expectWords(t, prod.revision("waitingFor", "Upstream")["message"].(string), "Unused")
	axle(t, "promote --force "+prod.name+" "+prod.composition)
	cluster().WaitField(t, prod.workload("a"), proxyImage, "proxy:v2")
}

func TestARestartInMidWaveCarriesOnEvenWithoutStatus(t *testing.T) {
	s := newStage(t, "placement: {}, rollout: {maxUnavailable: 50%, approval: Manual}", "a", "b", "c", "d")
	claim := s.claim("")
	first := waitHealthy(t, claim).Str("status.rollout.revision")
	s.compose("v2")
	s.revision("waitingFor", "Approval")
	s.claim("tag: v2, brokenOn: " + s.spoke("b").Name)
	s.waitBroken(claim, "b")

	env.Axle.Kill()
	for _, ref := range []testenv.Ref{claim, s.environment()} {
		check(t, env.Hub.Client.Status().Patch(t.Context(), env.Hub.Get(t, ref).Unstructured, client.RawPatch("application/merge-patch+json", []byte(`{"status":null}`))))
	}
	env.Axle.Start(t)
	got := waitPhase(t, claim, "Progressing")
	check(t, testenv.Expect(got.Int("status.rollout.updated") == 2 && got.Str("status.rollout.revision") == first && s.steps("wave") == 0, "the rollout did not carry on:\n%s", got))
	s.revision("waitingFor", "Approval")

	s.define("placement: {}, rollout: {maxUnavailable: 50%, approval: Manual, deadline: 1s}")
	waitPhase(t, claim, "Undone")
	waitHistory(t, claim, "1 Complete", "2 Undone spec.brokenOn, spec.tag")
	for _, spoke := range []string{"a", "b", "c", "d"} {
		cluster().WaitField(t, s.workload(spoke), appImage, "app:v1")
	}
}
