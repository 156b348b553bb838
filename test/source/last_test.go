package source_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// object delivers a ConfigMap to the team's spoke. It is Healthy unless the text is "broken".
func (f fixtures) object(name, delivers, text string) string {
	return fmt.Sprintf(`---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s-%[2]s}
spec:
  providerConfigRef: {name: %[1]s}
  health: {celQuery: "object.data.text != 'broken'"}
  forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s-%[3]s, namespace: default}, data: {text: %[4]q}}}
`, f.name, name, delivers, text)
}

func (f fixtures) objectRef(name string) testenv.Ref {
	return testenv.Object.Named(f.name + "-" + name)
}

func (f fixtures) delivered(name string) testenv.Ref {
	return testenv.ConfigMap.In("default", f.name+"-"+name)
}

// newTeamWithSpoke also registers the spoke under the team's name.
func newTeamWithSpoke(t *testing.T) *team {
	tm := newTeam(t)
	env.Register(t, tm.name, env.Spoke("spoke"))
	return tm
}

func TestPruningWaitsUntilTheChangeIsHealthy(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	tm.Commit(files{"dev/a.yaml": configMap("a", ""), "dev/app.yaml": tm.object("old", "old", "") + configMap("old", "")})
	src := tm.synced("dev")
	env.Spoke("spoke").WaitExists(t, tm.delivered("old"))

	awaited := "is pruned once Object " + tm.objectRef("new").Name + " is Healthy"
	tm.pushRefused(src, files{"dev/app.yaml": tm.object("new", "new", "broken")}, "Pruning", awaited)
	tm.pushRefused(src, files{"dev/b.yaml": configMap("b", "")}, "Pruning", awaited)
	tm.has("a b old")
	intact(t, env.Hub, tm.objectRef("old"))

	tm.push(src, files{"dev/app.yaml": tm.object("new", "new", "mended")})
	tm.has("a b")
	env.Spoke("spoke").WaitGone(t, tm.delivered("old"))
}

func TestWhatAnEarlierCommitBrokeDelaysNothing(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	tm.Write(configMaps("dev", 3))
	tm.Commit(files{"dev/broken.yaml": tm.object("broken", "broken", "broken"), "dev/app.yaml": tm.object("app", "app", "one")})
	src := tm.synced("dev")
	tm.push(src, files{"dev/c2.yaml": removed})
	tm.has("c0 c1")

	tm.push(src, files{"dev/also.yaml": tm.object("also", "also", "broken")})
	tm.push(src, files{"dev/c1.yaml": removed, "dev/app.yaml": tm.object("app", "app", "two")})
	tm.has("c0")
}

func TestTheWaitToPruneOutlastsARestartAndEndsAtTheDeadline(t *testing.T) {
	tm := newTeamWithSpoke(t)
	tm.Commit(files{"dev/app.yaml": configMap("old", "")})
	src := tm.synced("dev")
	tm.pushRefused(src, files{"dev/app.yaml": tm.object("new", "new", "broken")}, "is pruned once")
	env.Axle.Restart(t)
	tm.wake(src)
	env.Hub.WaitCondition(t, src, "Synced", "False", "is pruned once")
	tm.has("old")

	env.Axle.Stop(t)
	almostOverdue := time.Now().Add(-10*time.Minute + 8*time.Second).UTC().Format(time.RFC3339)
	env.Hub.Patch(t, tm.objectRef("new"), "metadata: {annotations: {state.axle.dev/changed: '"+almostOverdue+"'}}")
	env.Axle.Start(t)
	tm.waitApplied(src)
	tm.has("")
}
