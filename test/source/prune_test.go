package source_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestPruningTakesOnlyWhatTheSourceAppliedAndMayDelete(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	env.Hub.Apply(t, configMap("by-hand, namespace: "+tm.name, ""))
	tm.Commit(files{
		"dev/stays.yaml":  configMap("stays", ""),
		"dev/leave.yaml":  configMap("goes", "") + configMap("replaced", "") + configMap("opted-out, annotations: {fleet.axle.dev/prune: Disabled}", ""),
		"keep/stays.yaml": configMap("other", ""), "keep/leave.yaml": configMap("unpruned", ""),
	})
	src, keep := tm.synced("dev"), tm.synced("keep", "prune: false")

	env.Hub.Patch(t, src, "spec: {suspend: true}")
	env.Hub.WaitCondition(t, src, "Synced", "False", "Suspended")
	env.Hub.Delete(t, tm.configMap("replaced"))
	env.Hub.Apply(t, configMap("replaced, namespace: "+tm.name, "someone else's"))
	tm.push(keep, files{"dev/leave.yaml": removed, "keep/leave.yaml": removed})
	env.Hub.Patch(t, src, "spec: {suspend: false}")
	tm.waitApplied(src)
	tm.has("by-hand opted-out other replaced stays unpruned")
}

func TestNothingIsPrunedWhileAResourceIsRejected(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(files{"dev/a.yaml": configMap("old", "")})
	src := tm.synced("dev")
	tm.pushRefused(src, files{"dev/a.yaml": configMap("new", "") + "misspelt: true\n"}, "ApplyFailed", "dev/a.yaml:2", "misspelt")
	tm.has("old")
	tm.push(src, files{"dev/a.yaml": configMap("new", "")})
	tm.has("new")
}

func TestMissingOrEmptyFolderWaitsForConfirmation(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(configMaps("dev", 2))
	src := tm.synced("dev")
	if result := env.Run(t, "source", "confirm", src.Name); result.Code == 0 {
		t.Errorf("confirmed with nothing pending: %+v", result)
	}
	tm.pushRefused(src, files{"dev": removed}, "ConfirmationRequired", "has no folder dev")
	tm.has("c0 c1")
	pending := tm.pushRefused(src, files{"dev/README.md": "Empty"}, "ConfirmationRequired", "is empty")
	if got := pending.Str("status.pendingPrune.resources"); got != fmt.Sprintf("[ConfigMap %s/c0 ConfigMap %[1]s/c1]", tm.name) {
		t.Errorf("pending are %s", got)
	}
	tm.has("c0 c1")
	env.Run(t, "source", "confirm", src.Name).OK(t)
	tm.has("")
	env.Hub.WaitCondition(t, tm.source("misspelt"), "Synced", "False", "FolderMissing")
}

func TestPruningMoreThanHalfWaitsForConfirmationOfThatCommit(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(configMaps("dev", 20))
	src := tm.synced("dev")
	shrink := func(n int) files {
		tm.Write(files{"dev": removed})
		return configMaps("dev", n)
	}
	tm.push(src, shrink(10))
	const ten = "c0 c1 c2 c3 c4 c5 c6 c7 c8 c9"
	tm.has(ten)

	tm.Write(shrink(4))
	earlier := tm.pushRefused(src, files{"dev/new.yaml": configMap("new", "")}, "more than half of 10", "deletes 6").Str("status.pendingPrune.id")
	tm.pushRefused(src, files{"dev/c3.yaml": removed}, "deletes 7")
	env.Hub.Patch(t, src, "metadata: {annotations: {state.axle.dev/confirmed: '"+earlier+"'}}")
	tm.wake(src)
	tm.has(ten)

	env.Run(t, "source", "confirm", src.Name).OK(t)
	tm.has("c0 c1 c2 new")
}

func TestResourceThatMovesBetweenSourcesIsHandedOver(t *testing.T) {
	overEach(t, func(t *testing.T, tm *team) {
		moving := configMap("moving", "")
		tm.Commit(files{"a/a.yaml": configMap("a", ""), "a/m.yaml": moving + "binaryData: {old: eA==}\n", "b/b.yaml": configMap("b", "")})
		a, b := tm.synced("a"), tm.synced("b")
		uid := env.Hub.Get(t, tm.configMap("moving")).GetUID()
		heldBy := func(src testenv.Ref) {
			t.Helper()
			got := env.Hub.WaitField(t, tm.configMap("moving"), "metadata.annotations[state.axle.dev/source]", src.Name)
			if got.GetUID() != uid || got.Field("binaryData") != nil {
				t.Fatalf("it was made anew, or kept a field of its last Source:\n%s", got)
			}
		}

		// The new Source sees it first, and waits.
		tm.pushRefused(b, files{"b/m.yaml": moving}, "HeldByAnotherSource", a.Name)
		tm.push(a, files{"a/m.yaml": removed})
		heldBy(b)

		// The old Source sees it first: nothing wakes a Source on another repository.
		other := newTeam(t)
		other.Commit(files{"c/c.yaml": configMap("c", "")})
		c := other.synced("c", "namespace: "+tm.name)
		other.Commit(files{"c/m.yaml": moving})
		tm.push(b, files{"b/m.yaml": removed})
		heldBy(c)

		// And the other way, with only the new Source woken.
		other.Commit(files{"c/m.yaml": removed})
		tm.push(a, files{"a/m.yaml": moving})
		heldBy(a)

		// To a Source that the same commit makes.
		t.Cleanup(func() { env.Hub.Delete(t, tm.sourceAt("d")) })
		tm.push(a, files{"a/m.yaml": removed, "a/source.yaml": tm.sourceYAML("d"), "d/m.yaml": moving})
		heldBy(tm.sourceAt("d"))
	})
}

func TestWholeFolderMovesWithoutConfirmation(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Write(files{"b/README.md": "Soon"})
	tm.Commit(configMaps("a", 2))
	a, b := tm.synced("a"), tm.synced("b")
	uid := env.Hub.Get(t, tm.configMap("c1")).GetUID()
	change := files{"a": removed}
	maps.Copy(change, configMaps("b", 2))
	tm.push(b, change)
	env.Hub.WaitCondition(t, a, "Synced", "False", "FolderMissing")
	if env.Hub.Get(t, tm.configMap("c1")).GetUID() != uid {
		t.Error("it was made anew")
	}
}

func TestMoveIntoAFolderThatDoesNotBuildPrunesNothing(t *testing.T) {
	overEach(t, func(t *testing.T, tm *team) {
		tm.Commit(files{"a/a.yaml": configMap("a", ""), "a/m.yaml": configMap("moving", ""), "b/b.yaml": configMap("b", "")})
		a, b := tm.synced("a"), tm.synced("b")
		uid := env.Hub.Get(t, tm.configMap("moving")).GetUID()
		tm.pushRefused(a, files{"a/m.yaml": removed, "b/m.yaml": configMap("moving", "") + "\ttypo"}, "may have moved to Source "+b.Name)
		tm.push(b, files{"b/m.yaml": configMap("moving", "")})
		tm.waitApplied(a)
		if env.Hub.Get(t, tm.configMap("moving")).GetUID() != uid {
			t.Error("it was made anew")
		}
	})
}

func TestNamespaceOutlastsAnotherSourcesResourcesInIt(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	namespace := testenv.Namespace.Named(tm.name + "-shared")
	tm.Commit(files{
		"a/a.yaml": configMap("a", ""), "a/ns.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace.Name + "}}",
		"b/b.yaml": configMap("b", ""), "b/in.yaml": configMap("in, namespace: "+namespace.Name, ""),
	})
	b := tm.source("b")
	env.Hub.WaitCondition(t, b, "Synced", "False", "ApplyFailed", "not found")
	a := tm.synced("a")
	tm.waitApplied(b)
	tm.pushRefused(a, files{"a/ns.yaml": removed}, "is not deleted while it holds", b.Name)
	if env.Hub.Get(t, namespace).GetDeletionTimestamp() != nil {
		t.Fatal("the namespace is being deleted")
	}
	tm.push(b, files{"b/in.yaml": removed})
	env.Hub.WaitField(t, namespace, "status.phase", "Terminating")
}

func TestDeletingASourceLeavesItsResourcesUnlessItSaysOtherwise(t *testing.T) {
	overEach(t, func(t *testing.T, tm *team) {
		tm.Commit(files{"a/a.yaml": configMap("a", ""), "b/b.yaml": configMap("b", "")})
		a, b := tm.synced("a"), tm.synced("b", "deletionPolicy: Delete")
		tm.server.Down.Store(true)
		env.Hub.Delete(t, a)
		env.Hub.WaitGone(t, a)
		env.Hub.Delete(t, b)
		env.Hub.WaitGone(t, b)
		tm.has("a")
	})
}

func TestInventorySurvivesARestoreWithoutStatus(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(configMaps("dev", 2))
	src := tm.synced("dev")
	backup := env.Hub.Get(t, src)
	env.Hub.Delete(t, src)
	tm.Commit(files{"dev/c1.yaml": removed})

	delete(backup.Object, "status")
	backup.SetUID("")
	backup.SetResourceVersion("")
	env.Hub.Apply(t, backup.String())
	tm.waitApplied(src)
	tm.has("c0")
}
