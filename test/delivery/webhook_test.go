package delivery_test

import (
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// mutate sets data.a of each ConfigMap that is labelled for it, and returns once that works.
func (r rig) mutate() testenv.Ref {
	client := testenv.Webhook(r, func(*admissionv1.AdmissionRequest) string {
		return `[{"op": "replace", "path": "/data/a", "value": "mutated"}]`
	})
	webhook := cluster.Applyf(r, r.expand(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: meddler.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: %s
  objectSelector: {matchLabels: {mutate: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
`), client)
	testenv.Eventually(r, func() error {
		probe := cluster.Get(r, r.onSpoke(mutable("probe")))
		return testenv.Expect(probe.Str("data.a") == "mutated", "the webhook is not called yet")
	})
	return webhook
}

func mutable(name string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS, labels: {mutate: $NS}}, data: {a: ours}}`
}

func TestAMutatingWebhookIsNamedAndBackedOffFrom(t *testing.T) {
	inEachMode(t, func(r rig) {
		webhook := r.mutate()
		r.deliver("ignoring", mutable("other"), "drift: {ignore: [data.a]}")

		o := r.apply("a", mutable("c"))
		o.waitCondition(keys.Synced, "False", "FieldContested", "meddler.example.com", "data.a")
		equal(r, "drift", o.waitDrift("data.a"), []objectv1.Drift{{Path: "data.a", Wanted: "ours", Found: "mutated", Manager: "webhook meddler.example.com"}})
		const changes = 30
		for range changes {
			cluster.Patch(r, o.resource, "metadata: {annotations: {churn: "+testenv.Name(r)+"}}")
		}
		o.touch()
		if writes := r.written(); len(writes) > changes/3 {
			r.Errorf("%d changes caused the writes %q", changes, writes)
		}

		cluster.Delete(r, webhook)
		cluster.WaitField(r, o.resource, "data.a", "ours")
		o.waitConverged()
	})
}
