package converge_test

import (
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/converge"
)

func TestAHealthyWorkloadCostsNoLookAtItsPods(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.options.Patience = time.Hour
		r.restart()
		r.set("a", deployment("replicas: 1", "image: web:1"))
		r.wait("a", health(converge.Healthy))
		equal(t, "requests for pods", r.made(func(q request) bool { return says(q.path, []string{"/pods"}) }), nil)
	})
}

func TestAnImageThatCannotBePulledIsTheCause(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.set("a", deployment("replicas: 1", "image: web:broken"))
		before := r.wait("a", health(converge.Degraded, "web:broken", "image not found"))
		r.restart()
		equal(t, "health after a restart", r.wait("a", health(converge.Degraded)).Health, before.Health)

		r.set("a", deployment("replicas: 1", "image: web:2"))
		r.wait("a", health(converge.Healthy))
	})
}

func TestAQuotaIsTheCause(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		quota := r.Apply(t, r.expand(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: $NS}, spec: {hard: {pods: 0, secrets: 0}}}`))
		r.WaitField(t, quota, "status.used.secrets", 0)
		r.set("deployment", deployment("replicas: 1", "image: web:1"))
		r.set("set", workload("StatefulSet", "replicas: 1", "image: web:1"))
		r.set("secret", normalised["secret"])
		r.wait("deployment", health(converge.Degraded, "exceeded quota"))
		r.wait("set", health(converge.Degraded, "exceeded quota"))
		r.wait("secret", problem(converge.ApplyRefused, "exceeded quota"), health(converge.Missing, "exceeded quota"))

		r.Delete(t, quota)
		r.wait("secret", converged, health(converge.Healthy))
	})
}

func TestHealthIsNeverAboutAnOlderGeneration(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		rules := func(d *converge.Desired) {
			d.HealthRule, d.ReadyRule = `object.status.phase == "Up"`, `has(object.status)`
		}
		r.Apply(t, r.expand(widgets))
		ref := r.deliver("a", widget("v1", "size: 1"), rules)
		equal(t, "ready", r.wait("a", health(converge.Progressing, "no such key")).RuleReady, false)
		r.PatchStatus(t, ref, `status: {phase: Up, observedGeneration: 1}`)
		equal(t, "ready", r.wait("a", health(converge.Healthy)).RuleReady, true)

		r.set("a", widget("v1", "size: 2"), rules)
		equal(t, "health", r.wait("a").Health.State, converge.Progressing)
		r.PatchStatus(t, ref, `status: {observedGeneration: 2}`)
		r.wait("a", health(converge.Healthy))
	})
}

func TestARefusedChangeIsNotHealthy(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one"))
		r.set("a", configMap("c", "'not a key': one"))
		r.wait("a", problem(converge.ApplyRefused, "not a key"), health(converge.Degraded, "not a key"))
		equal(t, "current", r.touch("a", ref).Current, false)
		r.deliver("a", configMap("c", "a: one"))
	})
}

func TestAnInvalidHealthRuleDoesNotStopTheApply(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.set("rule", configMap("c", "a: one"), func(d *converge.Desired) { d.HealthRule = "object." })
		r.wait("rule", problem(converge.InvalidDesired, "health rule"), health(converge.Unknown))
		r.has(ref, "data.a", "one")
	})
}
