package install_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func render(t *testing.T, name string, flags ...string) testenv.Result {
	t.Helper()
	return testenv.Command{Program: "helm", Args: append([]string{"template", name, chart(name)}, flags...)}.Run(t)
}

// renderAll renders a chart with every option on, and returns its resources by kind and name.
func renderAll(t *testing.T, name string) map[string]testenv.Resource {
	t.Helper()
	text := render(t, name, "--namespace=options", "--values=testdata/common.yaml", "--values=testdata/"+name+".yaml").OK(t)
	// The server warns of a Deployment whose pods it would refuse, and of a field that it does not know.
	apply := env.Hub.Command("kubectl", "apply", "--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
	apply.Stdin = text
	apply.Run(t).OK(t)
	resources := map[string]testenv.Resource{}
	for _, r := range testenv.Parse(t, text) {
		resources[r.GetKind()+" "+r.GetName()] = r
	}
	return resources
}

func expect(t *testing.T, resources map[string]testenv.Resource, name string, fields map[string]string) {
	t.Helper()
	r, ok := resources[name]
	if !ok {
		t.Fatalf("no %s among %q", name, slices.Sorted(maps.Keys(resources)))
	}
	for path, want := range fields {
		if got := r.Str(path); got != want {
			t.Errorf("%s has %s = %q, want %q", name, path, got, want)
		}
	}
}

func TestEveryOptionGivesResourcesThatTheServerAccepts(t *testing.T) {
	t.Parallel()
	restrict(t, env.Hub, "options")
	// The Prometheus Operator's own schemas are not here, so its kinds take any field.
	for _, kind := range []string{"ServiceMonitor", "PodMonitor", "PrometheusRule"} {
		crd := env.Hub.Applyf(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.monitoring.coreos.com},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind))
		env.Hub.WaitCondition(t, crd, "Established", "True")
		env.Hub.Applyf(t, `{apiVersion: monitoring.coreos.com/v1, kind: %s, metadata: {name: served}}`, kind)
	}

	const pod = "spec.template.spec."
	hub, agent := renderAll(t, "axle-hub"), renderAll(t, "axle-agent")
	for name, resources := range map[string]map[string]testenv.Resource{"axle-hub": hub, "axle-agent": agent} {
		repository := strings.TrimSuffix(name, "-hub")
		expect(t, resources, "Deployment "+name, map[string]string{
			pod + "containers[0].image":          "mirror.example.com:5000/cache/axle-hub/" + repository + ":1.2.3@sha256:" + strings.Repeat("ab", 32),
			pod + "imagePullSecrets[0].name":     "mirror",
			pod + "securityContext.runAsUser":    "",
			pod + "tolerations[0].key":           "dedicated",
			"spec.template.metadata.labels.team": "007",
		})
	}
	expect(t, agent, "Deployment axle-agent", map[string]string{pod + "volumes[0].secret.secretName": "join"})
	expect(t, agent, "PodMonitor axle-agent", map[string]string{"spec.podMetricsEndpoints[0].port": "metrics"})
	expect(t, agent, "ClusterRole axle:agent:options", map[string]string{"rules[0].resources": "[deployments]", "rules[0].verbs": "[list watch get create update patch delete]"})
	expect(t, hub, "Service axle-hub-gateway", map[string]string{"spec.type": "LoadBalancer", "spec.loadBalancerSourceRanges": "[192.0.2.0/24]"})
	expect(t, hub, "PodDisruptionBudget axle-hub", map[string]string{"spec.maxUnavailable": "1"})
	expect(t, hub, "NetworkPolicy axle-hub", map[string]string{"spec.policyTypes": "[Ingress Egress]"})
	expect(t, hub, "ServiceMonitor axle-hub", map[string]string{
		"metadata.labels.release":                                "prometheus",
		"spec.endpoints[0].port":                                 hub["Service axle-hub-metrics"].Str("spec.ports[0].name"),
		"spec.selector.matchLabels[app.kubernetes.io/component]": hub["Service axle-hub-metrics"].GetLabels()["app.kubernetes.io/component"],
	})

	if hub["PrometheusRule axle-hub"].Len("spec.groups[0].rules") == 0 {
		t.Errorf("no alerts in:\n%s", hub["PrometheusRule axle-hub"])
	}
	dashboards := must(filepath.Glob(chart("axle-hub/files/dashboards/*.json")))
	if len(dashboards) == 0 {
		t.Error("the chart has no dashboards")
	}
	for _, path := range dashboards {
		file := filepath.Base(path)
		expect(t, hub, "ConfigMap axle-dashboard-"+strings.TrimSuffix(file, ".json"), map[string]string{
			"data[axle-" + file + "]": string(must(os.ReadFile(path))), "metadata.labels.grafana_dashboard": "1",
		})
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ chart, values, want string }{
		{"axle-hub", "replica=3", "replica"},
		{"axle-hub", "gateway.service.type=External", "/gateway/service/type"},
		{"axle-hub", "sealing.keyRenewPeriod=30d", "keyRenewPeriod"},
		{"axle-hub", "rbac.composedKinds[0].resources[0]=pods", "verbs"},
		{"axle-hub", "image.registry=https://", "/image/registry"},
		{"axle-agent", "hub.token=t", "set hub.address"},
		{"axle-agent", "hub.address=hub:7443", "set hub.token"},
		{"axle-agent", "hub.address=https://hub:7443,hub.token=t", "/hub/address"},
		{"axle-agent", "hub.address=hub:7443,hub.token=t,hub.existingSecret=s", "give one"},
		{"axle-agent", "hub.address=hub:7443,hub.token=t,mode=Pull", "/mode"},
	} {
		if got := render(t, c.chart, "--set", c.values); got.Code == 0 || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%s with %s: exit code %d, want a refusal with %q:\n%s", c.chart, c.values, got.Code, c.want, got.Stderr)
		}
	}
}

func TestANamespaceThatLooksLikeANumberStaysText(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"axle-hub": nil, "axle-agent": {"--set=hub.address=hub:7443,hub.token=t"}} {
		var namespaces []string
		for _, r := range testenv.Parse(t, render(t, name, append(flags, "--namespace=2024")...).OK(t)) {
			namespaces = append(namespaces, r.GetNamespace())
			if strings.Contains(r.String(), "namespace: 2024") {
				t.Errorf("the namespace is a number in:\n%s", r)
			}
		}
		if diff := cmp.Diff([]string{"", "2024"}, slices.Compact(slices.Sorted(slices.Values(namespaces)))); diff != "" {
			t.Errorf("the namespaces of %s: %s", name, diff)
		}
	}
}

func TestTheChartsAndWorkflowsPassTheirLinters(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"axle-hub", "axle-agent"} {
		testenv.Command{Program: "helm", Args: []string{"lint", "--strict", chart(name), "--values=testdata/" + name + ".yaml"}}.Run(t).OK(t)
	}
	workflows := must(filepath.Glob(testenv.Path(".github/workflows/*.yaml")))
	testenv.Command{Program: "actionlint", Args: workflows, Dir: testenv.Path(".")}.Run(t).OK(t)
}

// On GKE these groups hold every Google account, and a binding to one may be refused.
func TestNoRoleIsBoundToEveryone(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"axle-hub": nil, "axle-agent": {"--set=hub.address=hub:7443,hub.token=t"}} {
		bindings := 0
		for _, r := range testenv.Parse(t, render(t, name, flags...).OK(t)) {
			for i := range r.Len("subjects") {
				if bindings++; r.Str(fmt.Sprintf("subjects[%d].kind", i)) != "ServiceAccount" {
					t.Errorf("%s binds more than its own account:\n%s", name, r)
				}
			}
		}
		if bindings == 0 {
			t.Errorf("%s has no binding", name)
		}
	}
	readers := render(t, "axle-hub", "--set=sealing.certificateReaders={developers}").OK(t)
	if !strings.Contains(readers, `kind: Group, name: "developers"`) {
		t.Error("a group that is named may not read the certificate")
	}
}
