package converge_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	restartCount  = "spec.template.metadata.annotations[" + keys.AnnotationRestartCount + "]"
	restartRecord = "metadata.annotations[" + keys.AnnotationRestartContent + "]"
	restartDue    = "yet to restart"
	usesBoth      = ", envFrom: [{secretRef: {name: s}}, {configMapRef: {name: c}}]"
)

func optedIn(workload string) string {
	return strings.Replace(workload, "namespace: $NS", `namespace: $NS, annotations: {`+keys.AnnotationRestartOnChange+`: "true"}`, 1)
}

// restarting is a Deployment that has opted in, and uses the Secret s and the ConfigMap c.
func restarting(image string) string {
	return optedIn(deployment("replicas: 0", "image: "+image+usesBoth))
}

// waitRestarts waits until the Object "web" is healthy after this many restarts.
func waitRestarts(r *rig, count int) converge.Report {
	r.t.Helper()
	return r.wait("web", shows(fmt.Sprintf(`"%s":"%d"`, keys.AnnotationRestartCount, count)), converged, health(converge.Healthy))
}

// expectRollouts checks how many pod templates the Deployment has had.
func expectRollouts(r *rig, want int) {
	r.t.Helper()
	r.wait("web", converged, health(converge.Healthy))
	got := r.Kubectl(r.t, "-n", r.ns, "get", "replicasets", "-o", "name").OK(r.t)
	equal(r.t, "rollouts", len(strings.Fields(got)), want)
}

// expectNoRestart fails if a restart has been made, or been about to be.
func expectNoRestart(r *rig, web testenv.Ref) {
	r.t.Helper()
	r.wait("web", health(converge.Healthy))
	r.touch("web", web)
	r.has(web, restartCount, "")
	r.locked(func() { equal(r.t, "a restart was due", strings.Contains(r.emitted.String(), restartDue), false) })
}

func restartKey(r *rig) testenv.Ref {
	r.t.Helper()
	for name := range strings.FieldsSeq(r.Kubectl(r.t, "-n", r.ns, "get", "secrets", "-o", "name").OK(r.t)) {
		if strings.HasPrefix(name, "secret/axle-restart-") {
			return testenv.Secret.In(r.ns, strings.TrimPrefix(name, "secret/"))
		}
	}
	r.t.Fatal("there is no key")
	return testenv.Ref{}
}

func TestOnlyAChangeOfContentRestartsPods(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		web := r.deliver("web", restarting("web:1"))
		s, c := r.deliver("s", secret("planted-one")), r.deliver("c", configMap("c", "a: one"))
		r.wait("web", shows("Secret/s"), shows("ConfigMap/c"), health(converge.Healthy))
		record := r.Get(t, web).Str(restartRecord)

		r.Patch(t, s, `metadata: {labels: {a: b}, annotations: {a: b}}`)
		r.Patch(t, c, `data: {a: edited}`)
		r.wait("c", driftAt("data.a"), converged)
		r.Delete(t, s)
		r.wait("s", driftAt("."), converged)
		key := r.Get(t, restartKey(r))
		r.Delete(t, key.Ref())
		r.WaitField(t, key.Ref(), "data.key", key.Str("data.key"))
		expectNoRestart(r, web)

		// New engines in the other mode find drift, and hear of its Object late.
		r.stop()
		r.Patch(t, c, `data: {a: edited}`)
		r.forget("c")
		writes := r.writes()
		r.withAgent = !r.withAgent
		r.start()
		r.wait("s", converged)
		expectNoRestart(r, web)
		equal(t, "writes of new engines", r.writes(), writes)
		r.deliver("c", configMap("c", "a: one"))
		expectNoRestart(r, web)
		r.has(web, restartRecord, record)

		// A change that no engine saw happen counts too.
		r.stop()
		r.set("s", secret("planted-two"))
		r.start()
		equal(t, "drift", waitRestarts(r, 1).Drift, nil)
		r.locked(func() {
			due := text(converge.Health{State: converge.Progressing, Message: "its pods have " + restartDue + " for a change of Secret " + r.ns + "/s"})
			equal(t, "it was progressing before the restart", strings.Contains(r.emitted.String(), due), true)
		})
		expectRollouts(r, 2)
		expectNoLeak(r, "planted-one", "planted-two", key.Str("data.key"))

		r.remove("web", converge.Delete, web)
		r.WaitGone(t, key.Ref())
	})
}

func TestAWorkloadAndItsSourcesChangeInOneRollout(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deliver("s", secret("one"))
		r.deliver("c", configMap("c", "a: one"))
		web := r.deliver("web", restarting("web:1"))
		expectRollouts(r, 1)

		r.set("web", restarting("web:2"))
		r.set("c", configMap("c", "a: two"))
		start := time.Now()
		r.deliver("s", secret("two"))
		equal(t, "the Secret's report gave the workload a head start", time.Since(start) >= 500*time.Millisecond, true)
		waitRestarts(r, 1)
		expectRollouts(r, 2)

		r.WaitField(t, r.set("s", secret("three")), "data.password", encoded("three"))
		r.set("web", restarting("web:3"))
		waitRestarts(r, 2)
		expectRollouts(r, 3)

		// Opting out restarts nothing, and leaves nothing to watch.
		r.deliver("web", deployment("replicas: 0", "image: web:3"+usesBoth))
		expectRollouts(r, 3)
		r.has(web, restartRecord, "")
		r.waitWatches(map[bool]int{false: 3, true: 0}[r.withAgent])
	})
}

func TestARestartFollowsOthersSecretsAndRepairsNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Apply(t, "---\n"+r.expand(secret("one")))
		manifest := optedIn(workload("StatefulSet", "replicas: 0, minReadySeconds: 1", "image: web:1"+usesBoth))
		web := r.deliver("web", manifest, reportOnly)
		r.Patch(t, web, `spec: {minReadySeconds: 2}`)
		r.wait("web", drifted)

		r.Apply(t, "---\n"+r.expand(secret("two")))
		r.WaitField(t, web, restartCount, 1)
		r.has(web, "spec.minReadySeconds", 2)

		// Nor does a repair undo the restart, or opting out.
		r.deliver("web", manifest)
		r.has(web, "spec.minReadySeconds", 1)
		r.deliver("web", workload("StatefulSet", "replicas: 0", "image: web:1"+usesBoth))
		r.has(web, restartCount, 1)
		r.has(web, restartRecord, "")
	})
}

func TestARestartThatKeepsLosingARaceBacksOff(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Apply(t, "---\n"+r.expand(secret("one")))
		web := r.deliver("web", optedIn(workload("StatefulSet", "replicas: 0", "image: web:1"+usesBoth)))
		r.wait("web", health(converge.Healthy))
		const lost = 4
		var tries []time.Time
		r.locked(func() {
			r.conflicts = func(req *http.Request) bool {
				if req.Method != http.MethodPatch || !strings.Contains(req.URL.Path, "/statefulsets/") {
					return false
				}
				tries = append(tries, time.Now())
				return len(tries) <= lost
			}
		})
		r.Apply(t, "---\n"+r.expand(secret("two")))
		r.WaitField(t, web, restartCount, 1)
		// The pauses add up to 1.5 s, of which an event may cut one short.
		r.locked(func() { equal(t, "it paused", tries[lost].Sub(tries[0]) > 300*time.Millisecond, true) })
	})
}

func TestOtherWorkloadsCostNoRequestForTheirSources(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deliver("web", deployment("replicas: 0", "image: web:1"+usesBoth))
		r.deliver("no-update", optedIn(workload("StatefulSet", "replicas: 0", "image: web:1"+usesBoth)), noUpdate)
		r.deliver("observe", restarting("web:1"), observeOnly)
		equal(t, "requests", r.made(func(q request) bool {
			return strings.Contains(q.path, "/secrets") || strings.Contains(q.path, "/configmaps")
		}), nil)
		equal(t, "writes", r.writes(), 2)
	})
}

func TestAWorkloadIsDeliveredWithoutTheRightsToRestartIt(t *testing.T) {
	t.Parallel()
	for verbs, want := range map[string]check{
		"create":           problem(converge.CannotObserve, "restart on change", "forbidden"),
		"get, list, watch": problem(converge.ApplyRefused, "restart on change", "axle-restart-", "forbidden"),
	} {
		r := newRig(t, false)
		r.applier = r.ServiceAccount(t, r.ns, `[{apiGroups: [apps], resources: ["*"], verbs: ["*"]},
  {apiGroups: [""], resources: [secrets, configmaps], verbs: [`+verbs+`]}]`)
		r.restart()
		r.set("web", restarting("web:1"))
		r.wait("web", want, health(converge.Healthy))
		r.restart()
		r.wait("web", want, health(converge.Healthy))
		equal(t, "writes to the workload", len(r.made(func(q request) bool {
			return q.method != http.MethodGet && strings.Contains(q.path, "/deployments/")
		})), 1)
	}
}
