package source_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	subscriptions = testenv.KindOf("operators.coreos.com/v1alpha1", "Subscription")
	csvs          = testenv.KindOf("operators.coreos.com/v1alpha1", "ClusterServiceVersion")
	elastics      = testenv.KindOf("elasticsearch.k8s.elastic.co/v1", "Elasticsearch")
	kibanas       = testenv.KindOf("kibana.k8s.elastic.co/v1", "Kibana")
)

func serveOperatorKinds(t *testing.T, c *testenv.Cluster) {
	t.Helper()
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: Namespaced,
		names: {kind: %[3]s, plural: %[1]s}, versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	for plural, kind := range map[string]testenv.Kind{"subscriptions": subscriptions, "clusterserviceversions": csvs, "elasticsearches": elastics, "kibanas": kibanas} {
		group, version, _ := strings.Cut(kind.APIVersion, "/")
		c.WaitCondition(t, c.Applyf(t, crd, plural, group, kind.Kind, version), "Established", "True")
	}
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: operators}}")
}

// playOLM answers the spoke's one Subscription, and returns once Elasticsearch and Kibana have followed.
func playOLM(t *testing.T, spoke *testenv.Cluster, version string) {
	t.Helper()
	csv := spoke.Apply(t, "{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: eck.v1, namespace: operators}, status: {phase: Succeeded}}")
	for _, kind := range []testenv.Kind{subscriptions, elastics, kibanas} {
		var found []testenv.Resource
		testenv.Eventually(t, func() error {
			found = spoke.List(t, kind, "")
			return testenv.Expect(len(found) == 1, "the spoke has %d of %s; the Objects are %v", len(found), kind.Kind, env.Hub.List(t, testenv.Object, ""))
		})
		if kind == subscriptions {
			spoke.Patch(t, found[0].Ref(), "status: {currentCSV: "+csv.Name+"}")
		} else if got := found[0].Str("spec.version"); got != version {
			t.Errorf("%s has the version %s, want %s", kind.Kind, got, version)
		}
	}
}

// The forms share names on the hub and the spoke, so each is removed before the next.
func TestAllFourFormsOfTheGitOpsDemo(t *testing.T) {
	demo := os.DirFS(testenv.Shared(t, "compat/gitops-demo"))
	tm, spoke := newTeam(t), env.Spoke("spoke")
	if err := os.CopyFS(tm.Dir, demo); err != nil {
		t.Fatal(err)
	}
	tm.Commit(files{"environments/dev/env/cluster-config.json": sealedKubeconfig(t, "dev", "cluster-config")})
	serveOperatorKinds(t, spoke)
	spoke.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: dev}}")
	env.Hub.WaitCondition(t, tm.synced("environments/dev/env"), "Ready", "True")
	remove := func(src testenv.Ref) {
		t.Helper()
		env.Hub.Delete(t, src)
		env.Hub.WaitGone(t, src)
		for _, kind := range []testenv.Kind{subscriptions, elastics, kibanas} {
			// A claim goes ahead of what it made.
			testenv.Eventually(t, func() error {
				left := spoke.List(t, kind, "")
				return testenv.Expect(len(left) == 0, "%s left %v", src, left)
			})
		}
	}
	const capabilities, deleting = "config/capabilities/%s/logging", "deletionPolicy: Delete"

	for _, form := range []string{"managed-resources", "crossplane-helm"} {
		src := tm.synced(fmt.Sprintf(capabilities, form), deleting)
		playOLM(t, spoke, "7.13.3")
		env.Hub.WaitCondition(t, src, "Ready", "True")
		remove(src)
	}

	raw := tm.source(fmt.Sprintf(capabilities, "helm-composition"), deleting, "helm: {values: {spec: {parameters: {esVersion: 7.14.0}}}}")
	env.Hub.WaitCondition(t, raw, "Synced", "False", "WaitingForKind")
	serveOperatorKinds(t, env.Hub)
	tm.waitApplied(raw)
	env.Hub.WaitField(t, elastics.In("default", "my-logging-stack"), "spec.version", "7.14.0")

	env.Hub.Patch(t, testenv.ProviderConfig.Named("provider-config-dev"), "metadata: {labels: {environment: logging}}")
	logging := env.Hub.Apply(t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: logging}, spec: {namespaces: [dev], spokes: {matchLabels: {environment: logging}}}}")
	defer env.Hub.Delete(t, logging)
	apps := tm.source("environments/dev/apps", deleting, "environment: logging")
	tm.synced(fmt.Sprintf(capabilities, "composition"))
	tm.waitApplied(apps)
	playOLM(t, spoke, "7.15.0")
	remove(apps)
}
