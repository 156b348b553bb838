package delivery_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// claim asks for the Deployment "web" through a composite.
func (r rig) claim(image string) testenv.Ref {
	r.Helper()
	return r.onHub(fmt.Sprintf(`{apiVersion: delivery.test/v1, kind: App, metadata: {name: app, namespace: $NS}, spec: {spoke: %s, image: %q}}`, r.name, image))
}

func TestAnImageThatCannotBePulledIsTheClaimsCause(t *testing.T) {
	inEachMode(t, func(r rig) {
		claim := r.claim("web:broken")
		env.Hub.WaitCondition(r, claim, keys.Healthy, "False", r.name, "Deployment", "web:broken", "image not found")
		r.claim("web:2")
		env.Hub.WaitCondition(r, claim, keys.Healthy, "True")
	})
}

func TestAQuotaIsTheCause(t *testing.T) {
	inEachMode(t, func(r rig) {
		quota := r.onSpoke(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: $NS}, spec: {hard: {pods: 0, secrets: 0}}}`)
		cluster.WaitField(r, quota, "status.used.secrets", 0)
		web := r.apply("deployment", deployment("replicas: 1", "image: web:1"))
		set := r.apply("set", workload("StatefulSet", "replicas: 1", "image: web:1"))
		refused := r.apply("secret", secret("s", written))
		refused.waitCondition(keys.Synced, "False", "ApplyRefused", "exceeded quota")
		for _, o := range []object{web, set, refused} {
			o.waitCondition(keys.Healthy, "False", "exceeded quota")
		}
		web.waitCondition(keys.Ready, "True") // Ready keeps Crossplane's meaning.

		cluster.Delete(r, quota)
		refused.waitConverged()
		refused.waitCondition(keys.Healthy, "True")
	})
}

func TestAHealthRuleIsNeverAboutAnOlderGeneration(t *testing.T) {
	const rule = `health: {celQuery: 'object.status.phase == "Up"'}`
	inEachMode(t, func(r rig) {
		o := r.deliver("a", widget(widgetV1, "w", "size: 1"), rule)
		o.waitCondition(keys.Healthy, "False", "no such key")
		cluster.PatchStatus(r, o.resource, `status: {phase: Up, observedGeneration: 1}`)
		o.waitCondition(keys.Healthy, "True")

		r.apply("a", widget(widgetV1, "w", "size: 2"), rule)
		o.waitCondition(keys.Healthy, "False", "has not yet seen the latest change")
		cluster.PatchStatus(r, o.resource, `status: {observedGeneration: 2}`)
		o.waitCondition(keys.Healthy, "True")
	})
}

func TestARefusedChangeIsNeitherReadyNorHealthy(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		r.apply("a", configMap("c", "'not a key': one"))
		o.waitCondition(keys.Synced, "False", "ApplyRefused", "not a key")
		o.waitCondition(keys.Healthy, "False", "not a key")
		o.waitCondition(keys.Ready, "False")
		r.deliver("a", configMap("c", "a: one"))
	})
}

func TestAnInvalidSpecSaysWhy(t *testing.T) {
	inEachMode(t, func(r rig) {
		rule := r.apply("rule", configMap("c", "a: one"), "health: {celQuery: object.}")
		path := r.apply("path", configMap("d", "a: one"), "drift: {ignore: [/data/a]}")
		rule.waitCondition(keys.Synced, "False", "InvalidSpec", "health rule")
		rule.waitCondition(keys.Healthy, "Unknown")
		rule.expectExists(true)
		path.waitCondition(keys.Synced, "False", "InvalidSpec", "drift.ignore", "dots")
		path.expectExists(false)
	})
}

func TestAChurningStatusCausesFewHubWrites(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", widget(widgetV1, "w", ""))
		before, start := emitted.versionsOf(o.Name), time.Now()
		const changes = 40
		for i := range changes {
			cluster.PatchStatus(r, o.resource, fmt.Sprintf("status: {count: %d}", i+1))
		}
		o.waitMirror("status.count", changes)
		took := time.Since(start)
		if writes, limit := emitted.versionsOf(o.Name)-before, churnBurst+int(took/churnPace); writes > limit {
			r.Errorf("%d changes in %s caused %d writes, want at most %d", changes, took, writes, limit)
		}
	})
}

// The rate that docs/drift-and-health.md states.
const (
	churnBurst = 5
	churnPace  = 2 * time.Second
)

func TestASpokeThatNobodySeesHasUnknownHealthAndLosesNothing(t *testing.T) {
	onOwnSpokes(t, func(r rig) {
		claim := r.claim("web:1")
		kept, dropped := r.deliver("kept", configMap("kept", "a: one")), r.deliver("dropped", configMap("dropped", ""))
		env.Hub.WaitCondition(r, claim, keys.Healthy, "True")

		r.hubs.Cut()
		r.agents.Cut()
		kept.waitCondition(keys.Healthy, "Unknown", r.name)
		env.Hub.WaitCondition(r, claim, keys.Healthy, "Unknown", r.name)
		cluster.Patch(r, kept.resource, "data: {a: edited}")
		env.Hub.Delete(r, dropped.Ref)
		dropped.waitCondition(keys.Ready, "False", keys.ReasonDeleting)

		r.hubs.Heal()
		r.agents.Heal()
		env.Hub.WaitCondition(r, claim, keys.Healthy, "True")
		kept.waitDrift("data.a")
		kept.waitConverged()
		env.Hub.WaitGone(r, dropped.Ref)
		dropped.expectExists(false)
	})
}

func TestTheHubWatchesOnlyWhileTheAgentIsSilent(t *testing.T) {
	t.Parallel()
	r := newRig(t, newSpoke(t, testenv.Name(t), withAgent))
	o := r.deliver("a", configMap("c", "a: one"))
	expectRepair := func(hubWatches bool) {
		r.hubs.waitWatching(t, "configmaps", hubWatches)
		cluster.Patch(t, o.resource, "data: {a: edited}")
		cluster.WaitField(t, o.resource, "data.a", "one")
		equal(r, "health", string(o.touch().Condition(keys.Healthy).Status), "True")
	}
	expectRepair(false)
	r.gateway.Stall()
	expectRepair(true)
	r.gateway.Heal()
	expectRepair(false)
}

func TestAPullSpokeWhoseAgentIsSilentHasUnknownHealth(t *testing.T) {
	t.Parallel()
	r := newRig(t, newSpoke(t, testenv.Name(t), pull))
	o := r.deliver("a", configMap("c", "a: one"))
	r.gateway.Stall()
	o.waitCondition(keys.Healthy, "Unknown", "agent is not connected")
	r.gateway.Heal()
	o.waitCondition(keys.Healthy, "True")
}
