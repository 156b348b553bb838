package converge_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAnEditIsRepairedAndRecorded(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", deployment("replicas: 0", "image: web:1"))
		r.Kubectl(t, "-n", r.ns, "set", "image", "deployment/web", "web=web:2").OK(t)

		const path = "spec.template.spec.containers[0].image"
		report := r.wait("a", driftAt(path), converged)
		equal(t, "drift", report.Drift, []converge.Drift{{Path: path, Wanted: "web:1", Found: "web:2", Manager: "kubectl-set"}})
		equal(t, "the drift has a time", report.Drift[0].Time.IsZero(), false)
		r.has(ref, path, "web:1")
		equal(t, "drift after the repair", r.touch("a", ref).Drift, report.Drift)
		r.locked(func() { equal(t, "drifts and repairs", []int{r.drifts, r.repairs}, []int{1, 1}) })
	})
}

func TestARemovedFieldAndADeletedResourceComeBack(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", `a: "1.10", b: ""`))
		for patch, path := range map[string]string{`{a: null}`: "data.a", `{b: null}`: "data.b", `{a: "1.1"}`: "data.a"} {
			r.Patch(t, ref, "data: "+patch)
			r.WaitField(t, ref, "data", "map[a:1.10 b:]")
			r.wait("a", driftAt(path), converged)
		}
		r.Delete(t, ref)
		r.wait("a", driftAt("."), converged)
		r.has(ref, "data.a", "1.10")
	})
}

func TestTheOnlyFieldOfASchemalessMapComesBack(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Apply(t, r.expand(widgets))
		ref := r.deliver("a", widget("v1", "size: 3"))
		r.Patch(t, ref, "spec: {size: null}")
		r.wait("a", driftAt("spec.size"), converged)
		r.has(ref, "spec.size", 3)
	})
}

var normalised = map[string]string{
	"deployment": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: $NS, annotations: {}, creationTimestamp: null}
spec:
  replicas: 0
  paused: false
  strategy: {}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {}, creationTimestamp: null}
    spec:
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
      - name: web
        image: web:1
        imagePullPolicy: ""
        args: []
        env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        ports: [{containerPort: 53, protocol: UDP, name: udp}, {containerPort: 53, name: tcp}]
        resources: {requests: {cpu: 1000m, memory: 1024Mi}, limits: {cpu: 2, memory: 1.5Gi}}
status: {}`,
	"secret":  `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, stringData: {a: plain-words, empty: ""}, data: {b: "b3Ro\nZXI="}}`,
	"service": `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS}, spec: {clusterIP: "", ports: [{port: 80, targetPort: 0}], selector: {app: web}}}`,
	"policy":  `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p, namespace: $NS}, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}], egress: []}}`,
	"binding": `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: $NS}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}]}`,
	"role":    `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, rules: []}`,
}

func TestDefaultsAndNormalisedValuesAreNotDrift(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		refs := map[string]testenv.Ref{}
		for name, manifest := range normalised {
			refs[name] = r.deliver(name, manifest)
		}
		r.Kubectl(t, "-n", r.ns, "set", "env", "deployment/web", "ADDED=1").OK(t)
		r.Patch(t, refs["deployment"], `spec: {template: {metadata: {annotations: {restarted: now}}}}`)
		for range 2 {
			for name, ref := range refs {
				report := r.touch(name, ref)
				equal(t, name+" converged", converged(report), true)
				equal(t, name+" drift", report.Drift, nil)
			}
			equal(t, "writes", r.writes(), len(normalised))
			r.restart()
		}
		equal(t, "requests about admission", r.made(func(q request) bool { return says(q.path, []string{"admission"}) }), nil)
	})
}

func TestAtomicValuesDrift(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		service, policy := r.deliver("service", normalised["service"]), r.deliver("policy", normalised["policy"])
		r.Patch(t, service, `spec: {selector: {track: canary}}`)
		r.wait("service", driftAt("spec.selector"), converged)
		r.has(service, "spec.selector", "map[app:web]")

		r.Patch(t, policy, `spec: {ingress: [{ports: [{port: 81}]}], egress: [{}]}`)
		r.wait("policy", driftAt("spec.ingress[0].ports[0].port"), driftAt("spec.egress"), converged)
		r.has(policy, "spec.egress", "")
	})
}

func TestReportOnlyLeavesDriftAndDeliversChanges(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one"), reportOnly)
		r.Patch(t, ref, `data: {a: edited}`)
		r.wait("a", drifted, driftAt("data.a"))
		r.restart()
		equal(t, "drifted after a restart", r.touch("a", ref).Drifted, true)
		r.has(ref, "data.a", "edited")

		r.Patch(t, ref, `data: {a: one}`)
		r.wait("a", converged)

		// A replace takes our label and mark along.
		live := r.Get(t, ref)
		live.SetLabels(nil)
		live.SetAnnotations(nil)
		live.Object["data"] = map[string]any{"a": "replaced"}
		equal(t, "update", r.Client.Update(t.Context(), live.Unstructured), nil)
		r.wait("a", drifted, shows("replaced"))
		r.touch("a", ref)
		equal(t, "writes", r.writes(), 1)

		r.deliver("a", configMap("c", "a: two"), reportOnly)
		r.has(ref, "data.a", "two")
	})
}

func TestReportOnlyLeavesADeletedResourceDeleted(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one"), reportOnly)
		r.Delete(t, ref)
		r.wait("a", drifted, driftAt("."), health(converge.Missing))
		r.restart()
		r.wait("a", drifted, health(converge.Missing))
		equal(t, "writes", r.writes(), 1)

		r.deliver("a", configMap("c", "a: two"), reportOnly)
		r.has(ref, "data.a", "two")
	})
}

func TestIgnoredFieldsKeepWhatOthersMadeOfThem(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ignore := ignoring("spec.minReadySeconds", "spec.template.spec.containers[*].args[1]", "spec.revisionHistoryLimit")
		manifest := func(n int) string {
			return deployment(fmt.Sprintf("replicas: 0, minReadySeconds: %d, revisionHistoryLimit: %d", n, n), fmt.Sprintf("image: 'web:%d', args: [run%d, fast]", n, n))
		}
		ref := r.deliver("a", manifest(1), ignore)
		r.Kubectl(t, "-n", r.ns, "patch", "deployment/web", "-p",
			`{"spec": {"minReadySeconds": 9, "template": {"spec": {"containers": [{"name": "web", "args": ["run1", "slow"]}]}}}}`).OK(t)
		equal(t, "drift", r.touch("a", ref).Drift, nil)

		for n := 2; n <= 3; n++ {
			r.deliver("a", manifest(n), ignore)
			r.has(ref, "spec.minReadySeconds", 9)
			r.has(ref, "spec.template.spec.containers[0].args", fmt.Sprintf("[run%d slow]", n))
			r.has(ref, "spec.revisionHistoryLimit", n)
		}
		r.deliver("a", manifest(3))
		r.has(ref, "spec.minReadySeconds", 3)
		r.has(ref, "spec.template.spec.containers[0].args", "[run3 fast]")
	})
}

func TestAnAutoscaledWorkloadKeepsItsReplicas(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", deployment("replicas: 2, paused: true", "image: web:1"))
		autoscaler := r.Apply(t, r.expand(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h, namespace: $NS},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`))
		r.deliver("a", deployment("paused: true", "image: web:2"))
		r.has(ref, "spec.replicas", 2)

		r.Kubectl(t, "-n", r.ns, "scale", "deployment/web", "--replicas=5").OK(t)
		r.deliver("a", deployment("replicas: 3, paused: true", "image: web:3"))
		r.restart()
		equal(t, "drift", r.touch("a", ref).Drift, nil)
		r.has(ref, "spec.replicas", 5)
		r.has(ref, "spec.template.spec.containers[0].image", "web:3")

		r.Delete(t, autoscaler)
		r.WaitField(t, ref, "spec.replicas", 3)
	})
}

func TestALostLabelIsPutBackAndIsNoDeletion(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one"))
		uid := r.Patch(t, ref, `metadata: {labels: null}`).GetUID()
		r.WaitField(t, ref, "metadata.labels[axle.dev/managed]", true)
		equal(t, "drift", r.touch("a", ref).Drift, nil)
		r.has(ref, "metadata.uid", uid)
		r.locked(func() { equal(t, "reported missing", says(r.emitted.String(), []string{"Missing"}), false) })
	})
}

func TestAControllerThatFightsIsNamedAndBackedOffFrom(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: ours"))
		for range 6 {
			r.WaitField(t, ref, "data.a", "ours")
			r.Patch(t, ref, `data: {a: theirs}`, client.FieldOwner("rival"))
		}
		r.wait("a", problem(converge.FieldContested, "rival", "data.a"))
		r.WaitField(t, ref, "data.a", "ours")
		r.wait("a", problem(converge.FieldContested), shows("ours"))
		r.locked(func() { equal(t, "repairs", r.repairs, 6) })

		r.Patch(t, ref, `data: {a: theirs}`, client.FieldOwner("rival"))
		r.wait("a", drifted, problem(converge.FieldContested))
		r.deliver("a", configMap("c", "a: ours"), ignoring("data.a"))
	})
}
