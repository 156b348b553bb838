package converge_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestCreatingCostsOneWriteAndIdlingNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		first := r.deliver("first", configMap("first", "a: one"))
		r.touch("first", first)
		applier := func(q request) bool { return !q.agents }
		before := len(r.made(applier))

		ref := r.deliver("a", configMap("c", "a: one"))
		r.touch("a", ref)
		r.engine.Resync()
		r.touch("a", ref)
		equal(t, "requests", r.made(applier)[before:], []string{"PATCH /api/v1/namespaces/" + r.ns + "/configmaps/c"})
		if r.withAgent {
			r.waitWatches(0)
		}

		r.forget("first")
		r.forget("a")
		r.waitWatches(0)
		equal(t, "exists", r.Exists(t, ref), true)
	})
}

func TestDeletingCostsOneWrite(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.touch("first", r.deliver("first", configMap("first", "a: one")))
		ref := r.deliver("a", configMap("c", "a: one"))
		asked := func(q request) bool { return !q.agents && !q.watch }
		before := len(r.made(asked))
		r.remove("a", converge.Delete, ref)
		equal(t, "requests", r.made(asked)[before:], []string{"DELETE /api/v1/namespaces/" + r.ns + "/configmaps/c"})
	})
}

func TestAResourceThatWasSharedUnseenIsNotDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, true)
	r.locked(func() { r.agent = nil })
	ref := r.deliver("a", configMap("c", "a: one"))
	r.deliver("b", configMap("c", "b: two"))
	r.remove("a", converge.Delete, ref)
	r.has(ref, "data.a", "")
	r.has(ref, "data.b", "two")
}

func TestARestartOrANewModeWritesNothingAndReportsTheSame(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deliver("a", secret("planted"))
		want := r.wait("a")
		want.Applied = false
		for range 2 {
			r.withAgent = !r.withAgent
			r.restart()
			equal(t, "the first report", r.wait("a"), want)
		}
		equal(t, "writes", r.writes(), 1)
	})
}

func TestTheHubWatchesOnlyWhileTheAgentIsSilent(t *testing.T) {
	t.Parallel()
	r := newRig(t, true)
	ref := r.deliver("a", configMap("c", "a: one"))
	r.agent.Forget("a")
	agent := r.agent
	r.locked(func() { r.agent = nil })

	r.engine.Delegate(false)
	r.Patch(t, ref, "data: {a: edited}")
	r.WaitField(t, ref, "data.a", "one")
	r.waitWatches(1)

	r.engine.Delegate(true)
	r.waitWatches(0)
	r.Patch(t, ref, "data: {a: edited}")
	r.locked(func() { agent.Set(r.desired["a"].ForObserver()) })
	r.WaitField(t, ref, "data.a", "one")
}

func TestAnOldOrFalseObservationCausesNoWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t, true)
	r.locked(func() { r.agent = nil })
	ref := r.deliver("a", configMap("c", "a: one"))
	old := r.wait("a")
	r.deliver("a", configMap("c", "a: two"))
	old.Revision = r.wait("a").Revision
	r.engine.Observed(old)

	r.Patch(t, ref, "metadata: {labels: {marker: here}}")
	r.engine.Observed(converge.Report{Name: "a", Revision: old.Revision, Drifted: true, Health: converge.Health{State: converge.Missing}})
	equal(t, "drift", r.wait("a", shows("marker"), shows("two"), converged).Drift, nil)
	equal(t, "writes", r.writes(), 2)
}

func TestTheHubWatchesWhatTheAgentMayNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, true)
	r.observer = r.ServiceAccount(t, r.ns, `[{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]`)
	r.restart()
	r.deliver("seen", configMap("c", "a: one"))
	ref := r.deliver("unseen", secret("planted"))
	r.waitWatches(1)
	r.Delete(t, ref)
	r.wait("unseen", driftAt("."), converged, health(converge.Healthy))
}

func TestForbiddenListsDoNotStopApplies(t *testing.T) {
	t.Parallel()
	for _, verbs := range []string{"get, create, patch", "create, patch"} {
		r := newRig(t, false)
		r.applier = r.ServiceAccount(t, r.ns, `[{apiGroups: [""], resources: [configmaps], verbs: [`+verbs+`]}]`)
		r.restart()
		for _, value := range []string{"one", "two"} {
			ref := r.set("a", configMap("c", "a: "+value))
			r.wait("a", problem(converge.CannotObserve, "forbidden"), health(converge.Unknown), shows(value))
			r.has(ref, "data.a", value)
		}
	}
}

func TestRightsInOneNamespaceAreEnough(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.applier = r.ServiceAccount(t, r.ns, `[]`)
	r.Apply(t, r.expand(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: default, name: $NS}]}`))
	r.restart()
	ref := r.deliver("a", configMap("c", "a: one"))
	r.Delete(t, ref)
	r.wait("a", driftAt("."), converged)
}

func TestALostLinkMakesHealthUnknownAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	var link *testenv.Proxy
	link, r.applier = r.Proxy(t)
	r.options.Grace = 300 * time.Millisecond
	r.restart()
	ref, other := r.deliver("a", configMap("c", "a: one")), r.deliver("b", configMap("d", "a: one"))

	link.Cut()
	equal(t, "current", r.wait("a", health(converge.Unknown), problem(converge.CannotObserve)).Current, true)
	r.Patch(t, ref, "data: {a: edited}")
	r.set("b", "", retiring(converge.Delete, other))
	equal(t, "removed", r.wait("b", problem(converge.CannotObserve)).Removed, false)

	link.Heal()
	r.engine.Resync()
	r.wait("a", driftAt("data.a"), converged, health(converge.Healthy))
	r.wait("b", removed)
	equal(t, "exists", r.Exists(t, other), false)
}

// It counts the process's goroutines, and so is not parallel.
func TestAClusterThatHangsHoldsFewRequestsAndLeavesNoGoroutine(t *testing.T) {
	r := newRig(t, false)
	r.deliver("first", configMap("first", ""))
	var link *testenv.Proxy
	link, r.applier = r.Proxy(t)
	link.Stall()
	r.options.Timeout, r.options.Grace, r.options.Workers = 100*time.Millisecond, 200*time.Millisecond, 4
	r.restart()
	const objects = 40
	for i := range objects {
		r.set(fmt.Sprint("o", i), configMap(fmt.Sprint("c", i), ""))
	}
	for i := range objects {
		r.wait(fmt.Sprint("o", i), health(converge.Unknown, "does not answer"))
		if open := r.made(func(q request) bool { return q.open && q.method == http.MethodGet }); len(open) > r.options.Workers {
			t.Fatalf("these requests are open at once: %v", open)
		}
	}
	r.stop()
	testenv.Eventually(t, func() error {
		stacks := make([]byte, 1<<20)
		all := string(stacks[:runtime.Stack(stacks, true)])
		return testenv.Expect(!strings.Contains(all, "axle/internal/converge"), "goroutines are left:\n%s", all)
	})
}
