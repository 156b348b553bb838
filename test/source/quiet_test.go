package source_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestUnchangedCommitAndRestartWriteNothing(t *testing.T) {
	tm := newTeam(t)
	// The API server stores each of these otherwise than it is written.
	tm.Commit(files{"dev/a.yaml": configMap("a", "") + `---
{apiVersion: v1, kind: Secret, metadata: {name: s, creationTimestamp: null, labels: {}}, stringData: {a: b}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: 1000m, memory: 1024Mi}}, status: {}}
---
{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 80}]}}
`})
	src := tm.synced("dev", "interval: 1s")
	env.Hub.WaitCondition(t, src, "Ready", "True")
	waitPolls := func() {
		t.Helper()
		start := tm.server.Lists.Load()
		testenv.Eventually(t, func() error {
			return testenv.Expect(tm.server.Lists.Load() >= start+4, "git has not been polled enough")
		})
	}
	writes := func(before testenv.Requests) testenv.Requests {
		return env.Hub.Requests(t).Since(before).Writes().Of("sources", "configmaps", "secrets", "resourcequotas", "services", "events")
	}

	before := env.Hub.Requests(t)
	env.Axle.Restart(t)
	waitPolls()
	if got := writes(before); got.Total() > 0 {
		t.Errorf("a restart and polls of an unchanged commit wrote %v", got)
	}

	tm.Commit(files{"elsewhere/a.yaml": configMap("x", "")})
	tm.waitApplied(src)
	if got := writes(before); got.Total() != 1 {
		t.Errorf("a commit to another folder wrote %v, want only the status", got)
	}
}

func TestMetricsComeAndGoWithAnEnvironmentsSources(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.environment(tm.name)
	tm.Commit(configMaps("dev", 3))
	src := tm.synced("dev", "environment: "+tm.name)
	env.Hub.Delete(t, tm.configMap("c0"))
	env.Hub.WaitExists(t, tm.configMap("c0"))
	tm.push(src, files{"dev/c2.yaml": removed})
	label := "environment=" + tm.name
	metrics := env.Axle.Metrics(t)
	for action, want := range map[string]float64{"apply": 3, "repair": 1, "prune": 1} {
		if got := metrics.Sum("axle_source_changes_total", label, "action="+action); got != want {
			t.Errorf("%s was counted %v times, want %v", action, got, want)
		}
	}
	if metrics.Sum("axle_sources", label, "state=synced") != 1 || !metrics.Has("axle_source_polls_total", label, "result=failure") {
		t.Error("the Source is not counted as synced, or its failures do not start at zero")
	}
	env.Hub.Delete(t, src)
	testenv.Eventually(t, func() error {
		metrics := env.Axle.Metrics(t)
		return testenv.Expect(!metrics.Has("axle_sources", label) && !metrics.Has("axle_source_changes_total", label), "the series are still there")
	})
}
