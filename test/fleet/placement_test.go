package fleet_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestEverySpokeGetsACopyWithItsOwnValues(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {}, values: {domain: example.com}, drift: {policy: Report}", "a region=eu", "b region=us")
	claim := s.claim("")
	waitHealthy(t, claim)
	s.join("c region=ap")
	for spoke, region := range map[string]string{"a": "eu", "b": "us", "c": "ap"} {
		cluster().WaitField(t, s.workload(spoke), "metadata.annotations.region", region)
		cluster().WaitField(t, s.workload(spoke), "metadata.annotations.domain", "example.com")
	}
	got := env.Hub.WaitField(t, claim, "status.placement.healthy", 3)
	primary := env.Hub.Get(t, xsite.Named(got.Str("spec.resourceRef.name")))
	check(t, testenv.Expect(primary.Str("spec.fleet.spoke") == got.Str("status.placement.primary"), "resourceRef is not the primary:\n%s", got))
	object := env.Hub.Get(t, testenv.Object.Named(primary.Str("spec.resourceRefs[0].name")))
	check(t, testenv.Expect(object.Str("spec.providerConfigRef.name") == primary.Str("spec.fleet.spoke"), "the Object goes elsewhere:\n%s", object))

	cluster().Patch(t, s.workload("b"), "metadata: {annotations: {domain: edited}}")
	env.Hub.WaitCondition(t, claim, "Drifted", "True", s.spoke("b").Name)
	env.Hub.WaitField(t, claim, "status.placement.drifted", 1)

	env.Hub.Patch(t, s.spoke("a"), "metadata: {labels: {region: north}}")
	cluster().WaitField(t, s.workload("a"), "metadata.annotations.region", "north")
}

func TestAClaimNarrowsItsEnvironmentAndExplainSaysHow(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {spreadBy: region}", "a region=eu tier=gold", "b region=eu tier=gold", "c region=us tier=gold", "d region=ap", "e region=ap tier=gold")
	env.Hub.Patch(t, s.spoke("e"), "spec: {taints: [{key: edge, effect: NoSchedule}]}")
	const gold = "selector: {matchLabels: {tier: gold}}"

	claim := s.claim("placement: {count: 2, minVersion: '9.0', " + gold + "}")
	env.Hub.WaitCondition(t, claim, "Placed", "False", "NotEnoughSpokes", "1 not selected, 1 tainted, 3 too old")
	s.claim("placement: {count: 2, minFree: {cpu: 100000}, " + gold + "}")
	env.Hub.WaitCondition(t, claim, "Ready", "False", "3 short of capacity")
	axle(t, "explain web -n "+s.name, "needs 100k cpu")

	s.claim("placement: {count: 2, " + gold + "}")
	waitHealthy(t, claim)
	chosen := s.placedOn()
	check(t, testenv.Expect(len(chosen) == 2 && chosen[1] == "c", "the copies are on %v, want one in eu and one in us", chosen))
	axle(t, "explain site/web -n "+s.name, "Placed", "Eligible", "does not match the selector tier=gold", "taint edge:NoSchedule")
	axle(t, "explain web -o json -n "+s.name, `"outcome": "Refused"`)

	s.claim("placement: {count: 3, tolerations: [{key: edge, operator: Exists}], " + gold + "}")
	s.waitPlacedOn(append(chosen, "e")...)
}

func TestDrainMovesACopyOnlyOnceItsReplacementIsHealthy(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {count: 1}", "a")
	a, b := s.spoke("a").Name, s.spoke("b").Name
	claim := s.claim("brokenOn: " + b)
	waitHealthy(t, claim)
	axle(t, "spoke cordon "+a, "cordoned")
	env.Hub.WaitCondition(t, s.spoke("a"), "Reachable", "True") // of the new generation: the hub has seen it
	env.Hub.WaitCondition(t, s.claimNamed("late", ""), "Placed", "False", "1 cordoned")
	env.Hub.Delete(t, s.claimNamed("late", ""))

	result := env.Run(t, "spoke", "drain", a, "--timeout=2s")
	check(t, testenv.Expect(result.Code != 0, "a drain with nowhere to go succeeded"))
	expectWords(t, result.Stderr, s.name+"/web")
	env.Hub.WaitCondition(t, claim, "Placed", "False", "MoveBlocked", "draining")

	s.join("b")
	env.Hub.WaitCondition(t, claim, "Placed", "False", "Moving")
	env.Hub.WaitField(t, claim, "status.placement.failing[0].spoke", b)
	check(t, s.expectPlacedOn("a", "b"))

	s.claim("")
	axle(t, "spoke drain "+a, "drained")
	check(t, testenv.Expect(!cluster().Exists(t, s.workload("a")), "the drained spoke keeps its workload"))
	env.Hub.WaitField(t, claim, "status.placement.primary", b)
	expectWords(t, s.events("CopyRemoved", 1)[0], a, "draining")

	axle(t, "spoke uncordon "+a, "uncordoned")
	axle(t, "explain web -n "+s.name, "Eligible")
	s.claim("tag: marker")
	waitHealthy(t, claim)
	check(t, s.expectPlacedOn("b"))
}

func TestRelabellingNeverRemovesTheLastCopy(t *testing.T) {
	t.Parallel()
	s := newStage(t, "", "a tier=gold", "b tier=gold")
	claim := s.claim("placement: {selector: {matchLabels: {tier: gold}}}")
	waitHealthy(t, claim)
	env.Hub.Patch(t, s.spoke("a"), "metadata: {labels: {tier: tin}}")
	cluster().WaitGone(t, s.workload("a"))
	env.Hub.Patch(t, s.spoke("b"), "metadata: {labels: {tier: tin}}")
	env.Hub.WaitCondition(t, claim, "Placed", "False", "MoveBlocked", "tier=gold")
	check(t, s.expectPlacedOn("b"))
}

func TestACopyWithAVolumeMovesOnlyIfItsClaimAllows(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {count: 1}", "a")
	claim := s.claim("volume: true")
	waitHealthy(t, claim)
	s.join("b")
	axle(t, "spoke drain --wait=false "+s.spoke("a").Name)
	env.Hub.WaitCondition(t, claim, "Placed", "False", "MoveBlocked", "PersistentVolumeClaim", "statefulMoves")
	axle(t, "explain web -n "+s.name, "Anchored")
	check(t, s.expectPlacedOn("a"))

	s.claim("volume: true, placement: {statefulMoves: Allow}")
	s.waitPlacedOn("b")
}

func TestAnUnreachableSpokeKeepsItsCopyUnlessTheClaimFailsOver(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {count: 1}")
	link, config := cluster().Proxy(t)
	env.RegisterConfig(t, s.spoke("a").Name, config, "stage="+s.name)
	stays, moves := s.claim(""), s.claimNamed("moves", "placement: {failoverAfter: 1s}")
	waitHealthy(t, stays)
	waitHealthy(t, moves)
	s.join("b")

	link.Cut()
	env.Hub.WaitField(t, moves, "status.placement.primary", s.spoke("b").Name)
	waitHealthy(t, moves)
	env.Hub.WaitField(t, stays, "status.placement.unreachable", 1)
	check(t, s.expectPlacedOn("a"))
}

func TestAClaimThatGainsPlacementKeepsItsComposite(t *testing.T) {
	t.Parallel()
	s := newStage(t, "", "a", "b", "c")
	claim := s.claim("spoke: " + s.spoke("b").Name)
	composite := waitHealthy(t, claim).Str("spec.resourceRef.name")
	uid := cluster().Get(t, s.workload("b")).GetUID()

	s.claim("placement: {count: 2}")
	got := env.Hub.WaitField(t, claim, "status.placement.healthy", 2)
	check(t, testenv.Expect(got.Str("spec.resourceRef.name") == composite && got.Str("status.placement.primary") == s.spoke("b").Name, "the primary changed:\n%s", got))
	check(t, testenv.Expect(cluster().Get(t, s.workload("b")).GetUID() == uid, "the workload was made anew"))

	placed := s.placedOn()
	s.claim("tag: v2")
	env.Hub.WaitCondition(t, claim, "Placed", "True", "no placement any more")
	check(t, s.expectPlacedOn(placed...))
}

// The spokes wait for agents that never come, and the Composition does not exist, so the copies cost little.
func TestTheStatusOfManyCopiesIsBounded(t *testing.T) {
	const spokes = 120
	s := newStage(t, "placement: {}")
	s.composition = "absent"
	var names []string
	for i := range spokes {
		names = append(names, fmt.Sprintf("%03d", i))
		env.Hub.Applyf(t, `{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig,
  metadata: {name: %s, labels: {stage: %s}}, spec: {credentials: {source: Agent}}}`, s.spoke(names[i]).Name, s.name)
	}
	before := env.Hub.Requests(t)
	claim := s.claim("")
	got := env.Hub.WaitCondition(t, claim, "Synced", "False", "absent", fmt.Sprintf("and %d more", spokes-1))
	check(t, testenv.Expect(got.Len("status.placement.spokes") == 20 && got.Len("status.placement.failing") == 10, "status.placement is\n%s", got))
	check(t, testenv.Expect(slices.Equal(s.placedOn(), names), "the copies are on %v", s.placedOn()))
	writes := env.Hub.Requests(t).Since(before).Writes().Of("sites").Total()
	check(t, testenv.Expect(writes < spokes/4, "%d copies caused %d writes to their claim", spokes, writes))

	env.Hub.Delete(t, claim)
	testenv.Eventually(t, func() error { return testenv.Expect(len(s.copies()) == 0, "copies remain") })
}
