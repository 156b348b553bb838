package spoke_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A conflictWebhook is an admission webhook that answers the hub's writes with a conflict. It always
// refuses a ConfigMap, which shows that it is in force.
type conflictWebhook struct {
	mu sync.Mutex
	// refused holds the time of each refusal. It is nil while everything is allowed.
	refused []time.Time
}

func (c *conflictWebhook) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if c.refused != nil {
		c.refused = append(c.refused, time.Now())
	}
	if c.refused != nil || review.Request.Kind.Kind == "ConfigMap" {
		review.Response.Allowed = false
		review.Response.Result = &metav1.Status{Code: http.StatusConflict, Reason: metav1.StatusReasonConflict}
	}
	_ = json.NewEncoder(w).Encode(review)
}

// during refuses writes from the start of change until the hub has left a long pause between two.
func (c *conflictWebhook) during(t *testing.T, change func()) {
	t.Helper()
	set := func(to []time.Time) (was []time.Time) {
		c.mu.Lock()
		defer c.mu.Unlock()
		was, c.refused = c.refused, to
		return was
	}
	set([]time.Time{})
	change()
	const tooMany = 30
	testenv.Eventually(t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		n := len(c.refused)
		return testenv.Expect(n >= tooMany || n > 4 && c.refused[n-1].Sub(c.refused[n-2]) > 300*time.Millisecond, "%d attempts, and no pause", n)
	})
	if all := set(nil); len(all) >= tooMany {
		t.Errorf("the hub tried %d times in %s", len(all), all[len(all)-1].Sub(all[0]))
	}
}

func TestALastingConflictBacksOff(t *testing.T) {
	t.Parallel()
	name, c := testenv.Name(t), &conflictWebhook{}
	server := httptest.NewTLSServer(c)
	defer server.Close()
	webhook := env.Hub.Applyf(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: conflict.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  matchConditions: [{name: own, expression: "request.name == '%[1]s'"}]
  rules: [{apiGroups: ["", kubernetes.crossplane.io], apiVersions: ["*"], resources: [configmaps, objects], operations: [UPDATE]}]`,
		name, server.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	defer env.Hub.Delete(t, webhook)
	testenv.Eventually(t, func() error {
		probe := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: " + name + "}}"
		return testenv.Expect(apierrors.IsConflict(env.Hub.TryApply(t, probe)), "the webhook is not in force")
	})
	env.Hub.WaitCondition(t, env.Register(t, name, dev), "Reachable", "True")

	// The hub first adds its finalizer, and in the end removes it.
	var object, resource testenv.Ref
	c.during(t, func() { object, resource = applyObject(t, name, name, "one") })
	dev.WaitExists(t, resource)
	c.during(t, func() { env.Hub.Delete(t, object) })
	env.Hub.WaitGone(t, object)
}
