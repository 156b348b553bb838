package fleet_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestANamespaceInTwoEnvironmentsIsAnErrorOnBoth(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {}", "a")
	other := s.next("namespaces: [" + s.name + "]")
	for _, e := range []stage{s, other} {
		env.Hub.WaitCondition(t, e.environment(), "Ready", "False", "NamespaceConflict", s.name, other.name)
	}
	claim := s.claim("")
	env.Hub.WaitCondition(t, claim, "Stalled", "True", "more than one Environment")
	check(t, s.expectPlacedOn())

	env.Hub.Delete(t, other.environment())
	env.Hub.WaitCondition(t, s.environment(), "Ready", "True")
	waitHealthy(t, claim)
}

func TestTheSchemaRefusesWhatCannotBeHonoured(t *testing.T) {
	t.Parallel()
	for spec, word := range map[string]string{
		"rollout: {deadline: soon}":       "deadline",
		"rollout: {deadline: 0s}":         "at least 1s",
		"rollout: {soak: 1m}":             "soak needs after",
		"rollout: {maxUnavailable: 0}":    "from 1",
		"rollout: {maxUnavailable: half}": "percentage",
		"placement: {count: 0}":           "count",
		"placement: {minVersion: new}":    "minVersion",
		"placement: {minFree: {cpu: a}}":  "minFree",
	} {
		err := env.Hub.TryApply(t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: refused}, spec: {"+spec+"}}")
		check(t, testenv.Expect(err != nil, "%s was accepted", spec))
		expectWords(t, err.Error(), word)
	}
}

func TestNarrowingOrDeletingAnEnvironmentStopsChangesAndRemovesNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t, "placement: {}, values: {domain: one}", "a", "b")
	claim := s.claim("")
	waitHealthy(t, claim)

	env.Hub.Patch(t, s.spoke("b"), "metadata: {labels: {stage: null}}")
	env.Hub.WaitCondition(t, claim, "Synced", "False", s.spoke("b").Name, "Environment "+s.name)
	s.claim("tag: v2")
	cluster().WaitField(t, s.workload("a"), appImage, "app:v2")
	env.Hub.WaitField(t, claim, "status.placement.stranded", 1)
	s.expectImage("b", appImage, "app:v1")

	env.Hub.Delete(t, s.environment())
	env.Hub.WaitCondition(t, claim, "Stalled", "True", "has left Environment "+s.name)
	s.claim("tag: v3")
	env.Hub.WaitCondition(t, claim, "Stalled", "True")
	for _, c := range s.copies() {
		check(t, testenv.Expect(c.Str("spec.tag") != "v3" && c.Str("spec.fleet.values.domain") == "one", "a copy changed:\n%s", c))
	}
	check(t, s.expectPlacedOn("a", "b"))
	testenv.Eventually(t, func() error {
		return testenv.Expect(!env.Axle.Metrics(t).Has("axle_placement_changes_total", "environment="+s.name), "the Environment's series remain")
	})

	s.define("placement: {}, values: {domain: one}")
	cluster().WaitField(t, s.workload("a"), appImage, "app:v3")
	env.Hub.Delete(t, claim)
	cluster().WaitGone(t, s.workload("a"))
	cluster().WaitGone(t, s.workload("b"))
}

func TestAClaimCannotBindAnAdministratorsComposite(t *testing.T) {
	t.Parallel()
	s := newStage(t, "", "a")
	theirs := env.Hub.Applyf(t, "{apiVersion: fleet.test/v1, kind: XSite, metadata: {name: %s}, spec: {compositionRef: {name: none}}}", s.name)
	claim := s.claim("resourceRef: {apiVersion: fleet.test/v1, kind: XSite, name: " + theirs.Name + "}")
	env.Hub.WaitCondition(t, claim, "Stalled", "True", "ForeignComposite", "administrator")
	check(t, testenv.Expect(env.Hub.Get(t, theirs).Field("spec.claimRef") == nil, "the composite was bound"))
}
