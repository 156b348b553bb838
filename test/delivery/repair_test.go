package delivery_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// setOnce is a CRD whose field is immutable in words of its own.
var setOnce = strings.ReplaceAll(widgets(ownGroup), "x-kubernetes-preserve-unknown-fields: true", `properties: {spec: {type: object, properties: {
    target: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: it is set once}]}}}}`)

func TestNeitherEditsNorAdoptionKeepAManifestFromArriving(t *testing.T) {
	inEachMode(t, func(r rig) {
		const (
			env    = "spec.template.spec.containers[0].env"
			secret = "{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}"
		)
		adopted := deployment("replicas: 0", "image: web:1, env: ["+secret+", {name: DEBUG, value: x}]")
		equal(r, "create", cluster.Client.Create(r.Context(), testenv.Parse(r, r.expand(adopted))[0].Unstructured, client.FieldOwner("kubectl-client-side-apply")), nil)
		r.onSpoke(setOnce)
		web := r.apply("web", adopted, reportOnly)
		link := r.apply("link", widget(ownGroup+"/v1", "w", "target: a"), recreate)
		service := r.deliver("service", `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS}, spec: {ports: [{name: http, port: 80}]}}`)
		web.waitConverged()
		link.waitConverged()

		cluster.Patch(r, service.resource, "spec: {ports: [{name: http, port: 8080}]}", client.FieldOwner("kubectl-edit"))
		web.edit("kubectl-set", container(`"env": [{"name": "A", "value": "debug", "valueFrom": null}]`))
		r.apply("web", deployment("replicas: 0, strategy: {type: Recreate}", "image: web:2, env: ["+secret+"]"), reportOnly)
		r.apply("link", widget(ownGroup+"/v1", "w", "target: b"), recreate)

		cluster.WaitField(r, service.resource, "spec.ports", "[map[name:http port:80 protocol:TCP targetPort:80]]")
		cluster.WaitField(r, link.resource, "spec.target", "b")
		cluster.WaitField(r, web.resource, "spec.template.spec.containers[0].image", "web:2")
		web.expectField("spec.strategy", "map[type:Recreate]")
		web.expectField(env, "[map[name:A valueFrom:map[secretKeyRef:map[key:k name:s]]]]")
		for _, o := range []object{web, link, service} {
			o.waitConverged()
		}
	})
}

func TestWhatControllersWriteStays(t *testing.T) {
	cases := map[string]struct{ manifest, patch, path, want string }{
		"bundle": {
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: a.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: "", service: {namespace: $NS, name: none}}}]}`,
			`{"webhooks": [{"name": "a.example.com", "clientConfig": {"caBundle": "Y2VydA=="}}]}`, "webhooks[0].clientConfig.caBundle", "Y2VydA==",
		},
		"account": {
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: $NS}, imagePullSecrets: [{name: ours}]}`,
			`{"imagePullSecrets": [{"name": "ours"}, {"name": "theirs"}]}`, "imagePullSecrets", "[map[name:ours] map[name:theirs]]",
		},
		"quantity": {widget(widgetV1, "w", "cpu: 2000m"), `{"spec": {"cpu": "2"}}`, "spec.cpu", "2"},
	}
	inEachMode(t, func(r rig) {
		objects := map[string]object{}
		for name, c := range cases {
			objects[name] = r.apply(name, c.manifest)
		}
		for name, c := range cases {
			o := objects[name]
			if o.waitConverged(); name == "bundle" {
				o.edit("a-controller", c.patch)
			} else {
				cluster.Patch(r, o.resource, c.patch, client.FieldOwner("a-controller"))
			}
		}
		for name, c := range cases {
			equal(r, name+" drifts", len(driftOf(r, objects[name].touch())), 0)
			r.apply(name, strings.Replace(c.manifest, "metadata: {", "metadata: {labels: {changed: here}, ", 1))
		}
		for name, c := range cases {
			cluster.WaitField(r, objects[name].resource, "metadata.labels.changed", "here")
			objects[name].expectField(c.path, c.want)
		}
	})
}
