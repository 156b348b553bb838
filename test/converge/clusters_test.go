// These cases are about what real clusters and provider-kubernetes's users have.

package converge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func leavesOut(paths ...string) check {
	return func(r converge.Report) bool { return slices.Equal(r.UnknownFields, paths) }
}

func TestFieldsThatTheSchemaLacksAreLeftOutAndAreNoDrift(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		stale := leavesOut("spec.rollbackTo", "spec.template.spec.containers[*].privileged", "spec.templateGeneration")
		ref := r.set("a", deployment("rollbackTo: {revision: 1}, templateGeneration: 2, minReadySeconds: 1", "image: web, privileged: false"))
		r.wait("a", converged, stale, health(converge.Healthy))
		once := r.set("once", `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS, clusterName: old}, data: {a: one}}`, noUpdate)
		r.wait("once", converged, leavesOut("metadata.clusterName"))
		r.has(once, "data.a", "one")

		r.restart()
		r.wait("a", converged, stale)
		equal(t, "drift", r.touch("a", ref).Drift, nil)
		r.Patch(t, ref, "spec: {minReadySeconds: 5}")
		equal(t, "drifted fields", len(r.wait("a", driftAt("spec.minReadySeconds"), converged, stale).Drift), 1)

		r.set("a", deployment("minReadySeconds: 1", "image: web"))
		r.wait("a", converged, leavesOut())
		r.set("secret", `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, password: misplaced}`)
		r.wait("secret", problem(converge.ApplyRefused, "not declared"))
	})
}

func TestAFieldArrivesOnceItsCRDHasIt(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		define := func(fields string) {
			r.WaitCondition(t, r.Apply(t, r.expand(strings.ReplaceAll(widgets, "x-kubernetes-preserve-unknown-fields: true",
				"properties: {spec: {type: object, properties: {"+fields+"}}}"))), "Established", "True")
		}
		define("size: {type: integer}")
		ref := r.set("a", widget("v1", "size: 1, colour: red, shape: round"))
		r.wait("a", converged, leavesOut("spec.colour", "spec.shape"))
		define("size: {type: integer}, shape: {type: string}")
		r.wait("a", converged, leavesOut("spec.colour"))
		r.has(ref, "spec", "map[shape:round size:1]")
	})
}

func TestTakingOverFromProviderKubernetesCostsOneWrite(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		const data = "a: one, later: here"
		inherited := func(d *converge.Desired) { d.Inherited = true }
		applied, created := testenv.Parse(t, r.expand(configMap("applied", data)))[0], testenv.Parse(t, r.expand(configMap("created", data)))[0]
		stated, _ := json.Marshal(created.Object)
		created.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": string(stated)})
		equal(t, "apply", r.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(applied.Unstructured), client.FieldOwner("provider-kubernetes/applied")), nil)
		equal(t, "create", r.Client.Create(t.Context(), created.Unstructured, client.FieldOwner("crossplane-kubernetes-provider")), nil)

		names := []string{"applied", "created"}
		for _, name := range names {
			r.touch(name, r.deliver(name, configMap(name, data), inherited))
		}
		r.restart()
		for _, name := range names {
			r.wait(name, converged)
		}
		equal(t, "writes", r.writes(), len(names))

		for _, name := range names {
			ref := r.deliver(name, configMap(name, "a: one"))
			r.has(ref, "data", "map[a:one]")
			r.remove(name, converge.Delete, ref)
			equal(t, "exists", r.Exists(t, ref), false)
		}
	})
}

func TestAReadinessRuleSeesNumbersAsProviderKubernetesGivesThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	for _, rule := range []string{
		"object.spec.replicas == 3", "object.spec.replicas > 2", "object.spec.replicas - 1.0 == 2.0", "type(object.spec.replicas) == double",
		"object.spec.minReadySeconds / object.spec.replicas > 0.3", "int(object.spec.replicas) % 2 == 1",
	} {
		r.set("a", deployment("replicas: 3, minReadySeconds: 1", "image: web"), func(d *converge.Desired) { d.ReadyRule = rule })
		equal(t, rule, r.wait("a", converged).RuleReady, true)
	}
}

func TestTheVerbsThatCredentialsLackAreNamed(t *testing.T) {
	t.Parallel()
	for granted, want := range map[string]string{"": "the verbs list and watch", "list": "the verb watch", "watch": "the verb list"} {
		r := newRig(t, false)
		r.applier = r.ServiceAccount(t, r.ns, `[{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, `+granted+`]}]`)
		r.restart()
		r.set("a", configMap("c", "a: one"))
		r.wait("a", problem(converge.CannotObserve, "the credentials lack "+want+" on configmaps"))
	}
}

func TestWhatAKSAddsToAWebhookIsNoDrift(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		const (
			ours = `{"key": "team", "operator": "Exists"}`
			aks  = `{"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}`
			at   = "webhooks[0].namespaceSelector.matchExpressions"
		)
		ref := r.deliver("a", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: a.example.org, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: a, namespace: $NS}},
    namespaceSelector: {matchExpressions: [`+ours+`]}}]}`)
		edit := func(manager, expressions string) {
			patch := `[{"op": "replace", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [` + expressions + `]}]`
			equal(t, "edit", r.Client.Patch(t.Context(), r.Get(t, ref).Unstructured, client.RawPatch("application/json-patch+json", []byte(patch)), client.FieldOwner(manager)), nil)
		}
		edit("admissionsenforcer", ours+", "+aks)
		equal(t, "drift", r.touch("a", ref).Drift, nil)
		equal(t, "writes", r.writes(), 1)
		equal(t, "expressions", r.Get(t, ref).Len(at), 2)

		edit("kubectl-edit", ours+", "+aks+`, {"key": "exempt", "operator": "DoesNotExist"}`)
		r.wait("a", converged, func(report converge.Report) bool { return len(report.Drift) > 0 })
		equal(t, "expressions", r.Get(t, ref).Len(at), 1)
	})
}

// It is not parallel, because Kubernetes finishes deleting no namespace while the API is down.
func TestAnAggregatedAPIThatIsDownKeepsNoNamespace(t *testing.T) {
	r := newRig(t, false)
	r.options.Grace = time.Second
	r.restart()
	namespace := func(name string) string {
		return `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-` + name + `}}`
	}
	empty, full, held := r.deliver("empty", namespace("empty")), r.deliver("full", namespace("full")), r.deliver("held", namespace("held"))
	r.Apply(t, r.expand(`{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: $NS-full}}`))
	api := r.Apply(t, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.com},
  spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: absent}}}`)
	r.WaitCondition(t, api, "Available", "False")

	r.set("empty", "", retiring(converge.Prune, empty))
	r.wait("empty", problem(converge.RemovalWaiting, "is being deleted", "metrics.example.com/v1"))
	r.set("full", "", retiring(converge.Prune, full))
	equal(t, "retained", len(r.wait("full", removed).Retained), 1)

	// A resource that some Object has in that API may be in the Namespace.
	r.set("gauge", `{apiVersion: metrics.example.com/v1, kind: Gauge, metadata: {name: g, namespace: $NS-held}}`)
	r.restart() // The engine keeps the list of all kinds for a moment.
	r.wait("gauge", problem(converge.CannotObserve))
	r.set("held", "", retiring(converge.Delete, held))
	r.wait("held", problem(converge.CannotObserve, "discover metrics.example.com/v1"))
	r.has(held, "status.phase", "Active")

	r.Delete(t, api)
	r.wait("empty", removed)
	r.wait("held", removed)
}
