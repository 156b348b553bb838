package install_test

import (
	"encoding/json"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// The hub runs in a namespace that is not the default, first with the least rights and then, after
// an upgrade, with the usual ones.
func TestOpenEndedRightsAreOptIn(t *testing.T) {
	t.Parallel()
	const namespace = "control"
	c := startCluster(t)
	hub := install(t, c.Cluster, namespace, "axle-hub", "--set=replicas=1,rbac.manageRoles=false,rbac.runPackages=false,webhook.enabled=false")[0]
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "escalate", Group: "rbac.authorization.k8s.io", Resource: "clusterroles"},
		{Verb: "bind", Group: "rbac.authorization.k8s.io", Resource: "clusterroles"},
		{Verb: "create", Group: "rbac.authorization.k8s.io", Resource: "clusterrolebindings"},
		{Verb: "create", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations"},
		{Verb: "create", Group: "apps", Resource: "deployments", Namespace: namespace},
	} {
		if may(t, c.Cluster, account(namespace, "axle"), right) {
			t.Errorf("with the least rights the hub may %s %s", right.Verb, right.Resource)
		}
	}

	// testdata/quota.yaml holds the role that an administrator then writes for each XRD.
	c.ApplyFile(t, "testdata/quota.yaml")
	quota := c.Apply(t, `{apiVersion: install.example.com/v1, kind: XQuota, metadata: {name: first}, spec: {}}`)
	c.WaitCondition(t, quota, "Synced", "False", "resourcequotas", "forbidden")
	c.refusedNothingBut(t, "xquotas", "resourcequotas")

	if err := hub.container.Stop(t); err != nil {
		t.Fatal(err)
	}
	c.Command("helm", "upgrade", "axle-hub", chart("axle-hub"), "--namespace", namespace, "--reset-values", "--set=replicas=1",
		`--set-json=rbac.composedKinds=[{"apiGroups":[""],"resources":["resourcequotas"],"verbs":["*"]}]`).Run(t).OK(t)
	c.WaitGone(t, testenv.Pod.In(namespace, hub.Name))
	runPods(t, c.Cluster, namespace, "axle-hub", nil)
	c.WaitCondition(t, quota, "Ready", "True")
	c.WaitExists(t, testenv.KindOf("v1", "ResourceQuota").In("default", "first"))

	aProviderRuns(t, c, namespace)
	c.refusedNothingBut(t, "xquotas", "resourcequotas", "disks")
}

func aProviderRuns(t *testing.T, c cluster, namespace string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	file, image := filepath.Join(t.TempDir(), "provider.xpkg"), server.Listener.Addr().String()+"/provider-disk:v1.0.0"
	testenv.Run(t, "package", "build", "testdata/provider", "--output", file).OK(t)
	testenv.Run(t, "package", "push", file, image).OK(t)

	provider := c.Applyf(t, `{apiVersion: pkg.crossplane.io/v1, kind: Provider, metadata: {name: disk}, spec: {package: %q}}`, image)
	// Healthy means that its pod was admitted to the restricted namespace too.
	revision := c.WaitCondition(t, provider, "Healthy", "True").Str("status.currentRevision")
	for _, user := range []string{revision, "axle"} {
		testenv.Eventually(t, func() error {
			allowed := may(t, c.Cluster, account(namespace, user), authorizationv1.ResourceAttributes{Verb: "update", Group: "install.example.com", Resource: "disks"})
			return testenv.Expect(allowed, "%s may not update the Provider's kind", user)
		})
	}
	doctorSeesWhereTheHubMayNotRunPackages(t, c, namespace, c.Get(t, testenv.Deployment.In(namespace, revision)))
	c.Delete(t, provider)
	c.WaitGone(t, provider)
	c.WaitGone(t, testenv.Deployment.In(namespace, revision))
}

// After a takeover, packages run in Crossplane's namespace, and its chart takes the hub's rights there along.
func doctorSeesWhereTheHubMayNotRunPackages(t *testing.T, c cluster, namespace string, provider testenv.Resource) {
	doctor := func() string { return c.Command("axle", "doctor", "--namespace", namespace).Run(t).Stdout }
	const complaint = "packages run in namespace crossplane-system, where the hub may not write deployments, services, serviceaccounts"
	if report := doctor(); strings.Contains(report, "may not write") {
		t.Errorf("with all its rights, the report is:\n%s", report)
	}
	left := c.Applyf(t, `{apiVersion: v1, kind: Namespace, metadata: {name: crossplane-system}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: left, namespace: crossplane-system, ownerReferences: %s},
  spec: {replicas: 0, selector: {matchLabels: {app: left}}, template: {metadata: {labels: {app: left}}, spec: {containers: [{name: a, image: a}]}}}}`,
		must(json.Marshal(provider.GetOwnerReferences())))
	if report := doctor(); !strings.Contains(report, complaint) {
		t.Errorf("the report lacks %q:\n%s", complaint, report)
	}
	c.Command("axle", "takeover", "--force", "--namespace", namespace).Run(t).OK(t)
	testenv.Eventually(t, func() error {
		report := doctor()
		return testenv.Expect(!strings.Contains(report, "may not write"), "after a takeover, the report is:\n%s", report)
	})
	c.Delete(t, left)
}
