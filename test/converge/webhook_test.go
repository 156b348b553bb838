package converge_test

import (
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// installMutatingWebhook sets data.a of each ConfigMap that is labelled for it, and returns once that works.
func installMutatingWebhook(r *rig) testenv.Ref {
	client := testenv.Webhook(r.t, func(*admissionv1.AdmissionRequest) string {
		return `[{"op": "replace", "path": "/data/a", "value": "mutated"}]`
	})
	webhook := r.Applyf(r.t, r.expand(`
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
	testenv.Eventually(r.t, func() error {
		probe := r.Get(r.t, r.Apply(r.t, r.expand(mutable("probe"))))
		return testenv.Expect(probe.Str("data.a") == "mutated", "the webhook is not called yet")
	})
	return webhook
}

func mutable(name string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS, labels: {mutate: $NS}}, data: {a: ours}}`
}

func TestAMutatingWebhookIsNamedAndBackedOffFrom(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		webhook := installMutatingWebhook(r)
		r.deliver("ignoring", mutable("other"), ignoring("data.a"))

		ref := r.set("a", mutable("c"))
		report := r.wait("a", drifted, problem(converge.FieldContested, "meddler.example.com", "data.a"))
		equal(t, "drift", report.Drift, []converge.Drift{{Path: "data.a", Wanted: "ours", Found: "mutated", Manager: "webhook meddler.example.com"}})
		const changes = 12
		for range changes {
			equal(t, "drifted", r.touch("a", ref).Drifted, true)
		}
		if writes := r.writes(); writes > changes/2+2 {
			t.Errorf("%d changes caused %d writes", changes, writes)
		}

		r.Delete(t, webhook)
		r.WaitField(t, ref, "data.a", "ours")
		r.wait("a", converged)
	})
}
