package claim_test

import (
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A webhook holds the deletion after the API server has found no finalizer, and until the hub has added one.
func TestADeletionThatOvertakesTheFinalizerLeavesNothing(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	var called, holding atomic.Bool
	release := make(chan struct{})
	env.Hub.Applyf(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: slow.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  clientConfig: %[2]s
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [claim.test], apiVersions: [v1], resources: [memos], operations: [DELETE]}]
`, tm.name, testenv.Webhook(t, func(r *admissionv1.AdmissionRequest) string {
		if called.Store(true); !*r.DryRun {
			holding.Store(true)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return ""
	}))
	claim := env.Hub.Applyf(t, `
apiVersion: claim.test/v1
kind: Memo
metadata: {name: a, namespace: %[1]s, annotations: {crossplane.io/paused: "true"}}
spec: {compositionRef: {name: %[1]s}, text: hello}`, tm.name)
	stored := env.Hub.Get(t, claim).Unstructured
	testenv.Eventually(t, func() error {
		err := env.Hub.Client.Delete(t.Context(), stored, client.DryRunAll)
		return testenv.Expect(called.Load(), "the webhook is not called yet: %v", err)
	})

	deleted := make(chan error, 1)
	go func() { deleted <- env.Hub.Client.Delete(t.Context(), stored) }()
	testenv.Eventually(t, func() error { return testenv.Expect(holding.Load(), "the deletion has not reached the webhook") })
	env.Hub.Patch(t, claim, "metadata: {annotations: {crossplane.io/paused: null}}")
	composite := tm.ready(claim)
	close(release)
	if err := <-deleted; err != nil {
		t.Fatal(err)
	}
	env.Hub.WaitGone(t, composite)
	spoke().WaitGone(t, tm.delivered("a"))
}

func TestAPausedClaimThatLosesItsFinalizerByHandLeavesItsComposite(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	claim := tm.claim("a", "text: hello")
	composite := tm.ready(claim)
	env.Hub.Patch(t, claim, `metadata: {finalizers: null, annotations: {crossplane.io/paused: "true"}}`)
	env.Hub.Delete(t, claim)
	tm.ready(tm.claim("b", "text: later"))
	if at := env.Hub.Get(t, composite).GetDeletionTimestamp(); at != nil {
		t.Errorf("the composite was deleted at %s", at)
	}
}
