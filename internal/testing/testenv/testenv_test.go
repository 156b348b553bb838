//go:build integration

package testenv_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/yaml"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, Spokes: []string{"dev"}, SpokeControllers: true})
}

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: web, image: %[2]q}]}
`

func TestPodsRunFailAndGo(t *testing.T) {
	dev, name := env.Spoke("dev"), testenv.Name(t)
	web := dev.Applyf(t, deployment, name, "web:broken")
	testenv.Eventually(t, func() error {
		pods := dev.List(t, testenv.Pod, "app="+name)
		return testenv.Expect(len(pods) == 2 && pods[0].Str("status.containerStatuses[0].state.waiting.reason") == "ImagePullBackOff", "pods: %v", pods)
	})
	dev.WaitCondition(t, web, "Available", "False")

	dev.Applyf(t, deployment, name, "web:1")
	dev.WaitField(t, web, "status.availableReplicas", 2)

	dev.Delete(t, web)
	testenv.Eventually(t, func() error {
		pods := dev.List(t, testenv.Pod, "app="+name)
		return testenv.Expect(len(pods) == 0, "%d pods are left", len(pods))
	})
}

func TestJobsComplete(t *testing.T) {
	dev := env.Spoke("dev")
	job := dev.Applyf(t, `
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:1"}]}}}
`, testenv.Name(t))
	dev.WaitCondition(t, job, "Complete", "True")
}

func TestRestartKeepsAndWipeDestroysOneCluster(t *testing.T) {
	const text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"
	kept := env.Spoke("dev").Applyf(t, text, testenv.Name(t))
	if env.Hub.Exists(t, kept) {
		t.Fatal("two clusters share a resource")
	}
	ref := env.Hub.Applyf(t, text, testenv.Name(t))

	env.Hub.Stop()
	if _, err := env.Hub.TryGet(ref); err == nil {
		t.Fatal("a stopped cluster answers")
	}
	if err := env.Hub.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	env.Hub.Get(t, ref)

	if err := env.Hub.Wipe(t.Context()); err != nil {
		t.Fatal(err)
	}
	if env.Hub.Exists(t, ref) {
		t.Error("a resource outlived the wipe")
	}
	env.Spoke("dev").Get(t, kept)
}

func TestApplyWaitsForItsCRDAndIsCounted(t *testing.T) {
	before := env.Hub.Requests(t)
	widget := env.Hub.Apply(t, `
# Comments and empty documents do no harm.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}
`)
	if got := env.Hub.Patch(t, widget, "spec: {size: 2}").Int("spec.size"); got != 2 {
		t.Errorf("size is %d, want 2", got)
	}
	testenv.Eventually(t, func() error {
		writes := env.Hub.Requests(t).Since(before).Writes().Of("widgets")
		return testenv.Expect(writes.Total() == 2, "writes: %v", writes)
	})
	err := env.Hub.TryApply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: absent}}")
	if !apierrors.IsNotFound(err) || !strings.Contains(err.Error(), "absent") {
		t.Errorf("an apply to a missing namespace gave %v", err)
	}
}

func list(t *testing.T, cfg *rest.Config, limit time.Duration, into client.ObjectList) error {
	t.Helper()
	c, err := client.New(cfg, client.Options{Mapper: env.Hub.Client.RESTMapper()})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	return c.List(ctx, into)
}

func TestServiceAccountsHaveOnlyTheirRules(t *testing.T) {
	cfg := env.Hub.ServiceAccount(t, testenv.Name(t), `[{apiGroups: [""], resources: [configmaps], verbs: [list]}]`)
	if err := list(t, cfg, time.Minute, &corev1.ConfigMapList{}); err != nil {
		t.Errorf("listing ConfigMaps gave %v", err)
	}
	if err := list(t, cfg, time.Minute, &corev1.SecretList{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing Secrets gave %v, want Forbidden", err)
	}
}

func TestProxyCutsStallsSlowsAndHeals(t *testing.T) {
	proxy, cfg := env.Hub.Proxy(t)
	works := func() error { return list(t, cfg, time.Minute, &corev1.NamespaceList{}) }
	testenv.Eventually(t, works)

	proxy.Stall()
	if err := list(t, cfg, 100*time.Millisecond, &corev1.NamespaceList{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a stalled link gave %v, want a timeout", err)
	}
	proxy.Heal()
	testenv.Eventually(t, works)

	proxy.Slow(200 * time.Millisecond)
	if err := list(t, cfg, 100*time.Millisecond, &corev1.NamespaceList{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a slow link gave %v, want a timeout", err)
	}
	testenv.Eventually(t, works)

	proxy.Cut()
	if list(t, cfg, 100*time.Millisecond, &corev1.NamespaceList{}) == nil {
		t.Error("a cut link works")
	}
	proxy.Heal()
	testenv.Eventually(t, works)
}

// The Service leads to the test's own webhook, so the API server would reach nothing else if it did resolve it.
func TestAnAPIServerCallsOnlyWebhooksOnLoopback(t *testing.T) {
	c := env.Hub
	var direct struct{ URL, CABundle string }
	if err := yaml.Unmarshal([]byte(testenv.Webhook(t, func(*admissionv1.AdmissionRequest) string {
		return `[{"op": "add", "path": "/data", "value": {"seen": "yes"}}]`
	})), &direct); err != nil {
		t.Fatal(err)
	}
	port := direct.URL[strings.LastIndex(direct.URL, ":")+1:]
	c.Apply(t, `{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {type: ExternalName, externalName: localhost}}`)
	for via, config := range map[string]string{"url": "url: " + strconv.Quote(direct.URL), "service": "service: {namespace: default, name: hook, port: " + port + "}"} {
		c.Applyf(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %[1]s},
  webhooks: [{name: %[1]s.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {%s, caBundle: %s},
    objectSelector: {matchLabels: {via: %[1]s}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]}]}`, via, config, direct.CABundle)
	}
	write := func(via string) (testenv.Ref, error) {
		name := testenv.Name(t)
		return testenv.ConfigMap.In("default", name), c.TryApply(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", labels: {via: "+via+"}}}")
	}
	testenv.Eventually(t, func() error {
		ref, err := write("url")
		return testenv.Expect(err == nil && c.Get(t, ref).Str("data.seen") == "yes", "the webhook on loopback was not called: %v", err)
	})
	testenv.Eventually(t, func() error {
		_, err := write("service")
		return testenv.Expect(err != nil && strings.Contains(err.Error(), "the sandbox reaches nothing but loopback"), "got %v", err)
	})
}
