package converge_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const webContainer = "spec.template.spec.containers[0]"

// patchAs sends a JSON patch, written as YAML.
func patchAs(r *rig, manager string, ref testenv.Ref, operations string) {
	r.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(operations))
	if err == nil {
		err = r.Client.Patch(r.t.Context(), r.Get(r.t, ref).Unstructured, client.RawPatch(types.JSONPatchType, data), client.FieldOwner(manager))
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

func service(spec string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS}, spec: {` + spec + `}}`
}

func TestOnlyWhatStandsInTheWayIsRemoved(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		const env = `env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]`
		ref := r.deliver("a", deployment("replicas: 0", "image: web:1, "+env), reportOnly)
		patchAs(r, "kubectl-edit", ref, `[
  {op: replace, path: /spec/template/spec/containers/0/env, value: [{name: A, value: debug}, {name: B, value: stays}]},
  {op: add, path: /spec/template/spec/containers/0/resources/limits, value: {cpu: 1, memory: 1Gi}}]`)
		r.wait("a", drifted)
		r.touch("a", ref)
		r.has(ref, webContainer+".env[0].value", "debug")

		generation := r.Get(t, ref).GetGeneration()
		r.deliver("a", deployment("replicas: 0, strategy: {type: Recreate}", "image: web:2, resources: {requests: {cpu: 2}}, "+env), reportOnly)
		r.has(ref, webContainer+".env", "[map[name:A valueFrom:map[secretKeyRef:map[key:k name:s]]] map[name:B value:stays]]")
		r.has(ref, webContainer+".resources", "map[limits:map[memory:1Gi] requests:map[cpu:2]]")
		r.has(ref, "spec.strategy", "map[type:Recreate]")
		r.has(ref, "metadata.generation", generation+1)

		writes := r.writes()
		r.restart()
		equal(t, "converged", converged(r.touch("a", ref)), true)
		equal(t, "writes at rest", r.writes(), writes)

		r.deliver("a", deployment("replicas: 0", "image: web:2"))
		r.has(ref, webContainer+".env", "[map[name:B value:stays]]")
		r.has(ref, webContainer+".resources", "map[limits:map[memory:1Gi]]")
		r.remove("a", converge.Delete, ref)
		equal(t, "exists", r.Exists(t, ref), false)
	})
}

func TestWhatIsIgnoredOrAnotherObjectsStaysInTheWay(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", deployment("replicas: 0", "image: web:1"))
		recreating := deployment("replicas: 0, strategy: {type: Recreate}", "image: web:1")
		r.set("a", recreating, ignoring("spec.strategy.rollingUpdate"))
		r.wait("a", problem(converge.ApplyRefused, "rollingUpdate"))

		r.deliver("guest", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}, spec: {strategy: {rollingUpdate: {maxSurge: 3}}}}`, noCreate)
		r.set("a", recreating)
		r.wait("a", problem(converge.ApplyRefused, "rollingUpdate"))
		r.has(ref, "spec.strategy.rollingUpdate.maxSurge", 3)

		r.remove("guest", converge.Delete, ref)
		r.wait("a", converged)
	})
}

func TestAPortThatKeepsBeingChangedIsContested(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	ref := r.deliver("a", service("type: NodePort, ports: [{name: http, port: 80, nodePort: 30080}]"))
	for range 6 {
		r.WaitField(t, ref, "spec.ports[0].port", 80)
		patchAs(r, "rival", ref, `[{op: replace, path: /spec/ports/0/port, value: 8080}]`)
	}
	r.wait("a", problem(converge.FieldContested, "spec.ports[0]"))
	r.WaitField(t, ref, "spec.ports", "[map[name:http nodePort:30080 port:80 protocol:TCP targetPort:80]]")
}

func TestAPortOfAnotherProtocolIsAnotherPort(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.deliver("a", service("ports: [{name: dns, port: 53, protocol: UDP}]"))
	ref := r.deliver("a", service("ports: [{name: dns, port: 53}]"))
	patchAs(r, "kubectl-edit", ref, `[{op: replace, path: /spec/ports/0/protocol, value: UDP}]`)
	r.WaitField(t, ref, "spec.ports", "[map[name:dns port:53 protocol:TCP targetPort:53]]")
}

func TestAVariableThatIsSetASecondTimeIsDrift(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", deployment("replicas: 0", "image: web:1, env: [{name: A, value: ours}]"))
		patchAs(r, "kubectl-edit", ref, `[{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: A, value: theirs}}]`)
		r.wait("a", driftAt(webContainer+".env[0]"), converged)
		r.has(ref, webContainer+".env", "[map[name:A value:ours]]")
	})
}

func TestAnAdoptedResourceLosesWhatItsManifestDropsAndNoMore(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	const dropped = `env: [{name: DEBUG, value: "1"}], ports: [{containerPort: 80}], livenessProbe: {httpGet: {port: 80}}`
	for i, manager := range []string{"kubectl-client-side-apply", "kubectl", "helm", "helm", "argocd-controller", "kustomize-controller", "helm-controller"} {
		name := fmt.Sprint("web", i)
		named := func(spec, container string) string {
			return strings.Replace(deployment("replicas: 0, "+spec, "image: web:1, "+container), "name: web,", "name: "+name+",", 1)
		}
		theirs := r.expand(named("minReadySeconds: 7, revisionHistoryLimit: 3", strings.Replace(dropped, "env: [", "env: [{name: THEIRS, value: a}, ", 1)))
		switch u := testenv.Parse(t, theirs)[0].Unstructured; {
		case i == 0:
			u.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": text(u.Object)})
			fallthrough
		case i%2 == 0:
			equal(t, "create", r.Client.Create(t.Context(), u, client.FieldOwner(manager)), nil)
		default:
			equal(t, "apply", r.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(manager)), nil)
		}
		r.deliver(name, named("minReadySeconds: 7", dropped))
		ref := r.deliver(name, named("", ""))
		r.has(ref, webContainer+".env", "[map[name:THEIRS value:a]]")
		for _, path := range []string{"spec.minReadySeconds", webContainer + ".ports", webContainer + ".livenessProbe"} {
			r.has(ref, path, "")
		}
		r.remove(name, converge.Delete, ref)
		r.has(ref, "spec.revisionHistoryLimit", 3)
		r.has(ref, webContainer+".image", "web:1")
	}
}

func TestHelmKeepsWhatAGuestDropsAndWhatIsIgnored(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	equal(t, "create", r.Client.Create(t.Context(), testenv.Parse(t, r.expand(configMap("c", "a: one")))[0].Unstructured, client.FieldOwner("helm")), nil)
	r.deliver("guest", configMap("c", "a: one, b: two"), noCreate)
	r.has(r.deliver("guest", configMap("c", "b: two"), noCreate), "data", "map[a:one b:two]")

	equal(t, "create", r.Client.Create(t.Context(), testenv.Parse(t, r.expand(configMap("d", "a: one, b: two")))[0].Unstructured, client.FieldOwner("helm")), nil)
	r.deliver("a", configMap("d", "a: one, b: two"))
	r.has(r.deliver("a", configMap("d", ""), ignoring("data.a")), "data", "map[a:one]")
}

func TestPullSecretsAreSharedWithAController(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		account := func(fields string) string {
			return `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: $NS}, ` + fields + `}`
		}
		ref := r.deliver("a", account("imagePullSecrets: [{name: one}], secrets: [{name: one}]"))
		patchAs(r, "registry", ref, `[{op: add, path: /imagePullSecrets/0, value: {name: theirs}}, {op: add, path: /secrets/-, value: {name: theirs}}]`)
		equal(t, "drift", r.touch("a", ref).Drift, nil)
		equal(t, "writes", r.writes(), 1)
		for _, step := range [][2]string{
			{"imagePullSecrets: [{name: two}]", "[map[name:two] map[name:theirs]]"},
			{"", "[map[name:theirs]]"},
			{"imagePullSecrets: []", "[map[name:theirs]]"},
			{"imagePullSecrets: [{name: one}]", "[map[name:one] map[name:theirs]]"},
		} {
			r.restart()
			r.deliver("a", account(step[0]))
			r.has(ref, "imagePullSecrets", step[1])
			r.has(ref, "secrets", "[map[name:theirs]]")
		}

		patchAs(r, "registry", ref, `[{op: remove, path: /imagePullSecrets/0}]`)
		r.WaitField(t, ref, "imagePullSecrets", "[map[name:one] map[name:theirs]]")
		patchAs(r, "kubectl-patch", ref, `[{op: add, path: /imagePullSecrets/-, value: {name: by-hand}}]`)
		r.WaitField(t, ref, "imagePullSecrets", "[map[name:one]]")
	})
}

func TestAnOperatorsSpellingStays(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Apply(t, r.expand(widgets))
		const spec = `cpu: 2000m, every: 60s, pools: [{memory: 1024Mi}], version: "1.10"`
		ref := r.deliver("a", widget("v1", spec))
		r.Patch(t, ref, `spec: {cpu: "2", every: 1m0s, pools: [{memory: 1Gi}]}`, client.FieldOwner("operator"))
		r.touch("a", ref)
		equal(t, "drift", r.wait("a", converged).Drift, nil)
		r.deliver("a", widget("v1", spec+", size: 2"))
		r.has(ref, "spec", "map[cpu:2 every:1m0s pools:[map[memory:1Gi]] size:2 version:1.10]")
		writes := r.writes()
		r.restart()
		r.touch("a", ref)
		equal(t, "writes at rest", r.writes(), writes)

		r.Patch(t, ref, `spec: {version: "1.1"}`, client.FieldOwner("operator"))
		r.WaitField(t, ref, "spec.version", "1.10")
		r.Patch(t, ref, `spec: {every: 1m}`, client.FieldOwner("kubectl-edit"))
		r.WaitField(t, ref, "spec.every", "60s")
		r.deliver("a", widget("v1", "every: 90s"))
		r.has(ref, "spec", "map[every:90s]")

		notes := r.deliver("b", configMap("c", "cpu: 2000m"))
		r.Patch(t, notes, `data: {cpu: "2"}`, client.FieldOwner("operator"))
		r.WaitField(t, notes, "data.cpu", "2000m")
	})
}

const links = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: links.$NS.example.com}
spec:
  group: $NS.example.com
  names: {kind: Link, plural: links}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: "!(has(self.a) && has(self.b))", message: a or b}]
            properties:
              a: {type: string}
              b: {type: string}
              target: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: it is set once}, {rule: "self != 'bad'", message: not that}]}
`

func link(spec string) string {
	return `{apiVersion: $NS.example.com/v1, kind: Link, metadata: {name: l, namespace: $NS}, spec: {` + spec + `}}`
}

func TestARuleInItsOwnWordsLeadsToRecreation(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.Apply(t, r.expand(links))
	ref := r.deliver("a", link("target: one"), recreate)
	uid := r.Patch(t, ref, "spec: {b: by-hand}").GetUID()
	r.deliver("a", link("target: one, a: ours"), recreate)
	r.has(ref, "spec", "map[a:ours target:one]")

	r.set("a", link("target: two"))
	r.wait("a", problem(converge.ApplyRefused, "it is set once"))
	r.set("a", link("target: bad"), recreate)
	r.wait("a", problem(converge.ApplyRefused, "not that"))
	r.set("a", link("target: two"), recreate, func(d *converge.Desired) { d.HoldsData = "true" })
	r.wait("a", problem(converge.ImmutableField, "spec.target", "holds-data"))
	r.has(ref, "metadata.uid", uid)

	r.deliver("a", link("target: one"), recreate)
	r.Patch(t, ref, "spec: {b: by-hand}")
	r.deliver("a", link("target: two, a: ours"), recreate)
	r.has(ref, "spec", "map[a:ours target:two]")
}

func TestAnEditThatTheEngineHasYetToSeeCausesNoRecreation(t *testing.T) {
	t.Parallel()
	r := newRig(t, true)
	r.locked(func() { r.agent = nil })
	r.Apply(t, r.expand(links))
	ref := r.deliver("a", link("target: one"), recreate)
	uid := r.Get(t, ref).GetUID()

	// Without an agent's report, the engine reads the resource before it writes.
	var edit sync.Once
	r.locked(func() {
		r.answered = func(req *http.Request) {
			if strings.HasSuffix(req.URL.Path, "/links/l") {
				edit.Do(func() { r.Patch(t, ref, "spec: {b: by-hand}") })
			}
		}
	})
	r.deliver("a", link("target: one, a: ours"), recreate)
	r.has(ref, "spec", "map[a:ours target:one]")
	r.has(ref, "metadata.uid", uid)
}

func TestNothingIsDeletedThatCouldNotBeCreatedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	const spec = "type: LoadBalancer, ports: [{port: 80, nodePort: 30081}], loadBalancerClass: example.org/"
	ref := r.deliver("a", service(spec+"one"), recreate)
	uid := r.Get(t, ref).GetUID()

	admin := r.applier
	r.applier = r.ServiceAccount(t, r.ns, `[{apiGroups: [""], resources: [services], verbs: [get, list, watch, patch, delete]}]`)
	r.restart()
	r.set("a", service(spec+"two"), recreate)
	r.wait("a", problem(converge.ApplyRefused, "recreate", "cannot create"))
	r.has(ref, "metadata.uid", uid)

	// The node port is taken, but only by the Service that goes.
	r.applier = admin
	r.restart()
	r.wait("a", converged)
	r.has(ref, "spec.loadBalancerClass", "example.org/two")
}
