// Package compat_test runs a repository that was written for Crossplane, unchanged.
package compat_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: []string{"dev"}, HubControllers: true})
}

var (
	loggings      = testenv.KindOf("capabilities.morningspace.io/v1alpha1", "Logging")
	loggingClaim  = testenv.KindOf("capabilities.morningspace.io/v1alpha1", "LoggingClaim").In("dev", "my-logging-stack")
	subscriptions = testenv.KindOf("operators.coreos.com/v1alpha1", "Subscription")
	csvs          = testenv.KindOf("operators.coreos.com/v1alpha1", "ClusterServiceVersion")
	elastics      = testenv.KindOf("elasticsearch.k8s.elastic.co/v1", "Elasticsearch")
	kibanas       = testenv.KindOf("kibana.k8s.elastic.co/v1", "Kibana")
)

// installOperators serves the kinds of OLM and of Elastic's operator. The test does their work.
func installOperators(t *testing.T, spoke *testenv.Cluster) {
	for kind, plural := range map[testenv.Kind]string{subscriptions: "subscriptions", csvs: "clusterserviceversions", elastics: "elasticsearches", kibanas: "kibanas"} {
		group, version, _ := strings.Cut(kind.APIVersion, "/")
		spoke.WaitCondition(t, spoke.Applyf(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:
  - name: %[4]s
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, plural, group, kind.Kind, version), "Established", "True")
	}
	for _, namespace := range []string{"operators", "dev"} {
		spoke.Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
	}
}

// checkOut copies the repository, and seals the spoke's kubeconfig in place of its author's.
func checkOut(t *testing.T, spoke *testenv.Cluster) string {
	repo := t.TempDir()
	if err := os.CopyFS(repo, os.DirFS(testenv.Shared(t, "compat/gitops-demo"))); err != nil {
		t.Fatal(err)
	}
	secret := env.Hub.Kubectl(t, "create", "secret", "generic", "cluster-config", "--namespace=dev",
		"--from-file=kubeconfig="+spoke.Kubeconfig, "--dry-run=client", "--output=json").OK(t)
	testenv.Command{Program: "kubeseal", Stdin: secret, Args: []string{
		"--cert=" + env.WriteFile(t, "cert.pem", env.Run(t, "cert").OK(t)),
		"--sealed-secret-file=" + filepath.Join(repo, "environments/dev/env/cluster-config.json"),
	}}.Run(t).OK(t)
	return repo
}

func only(t *testing.T, c *testenv.Cluster, kind testenv.Kind) (found testenv.Resource) {
	t.Helper()
	testenv.Eventually(t, func() error {
		all := c.List(t, kind, "")
		if len(all) != 1 {
			return fmt.Errorf("%s has %d of %s, want 1; the Objects are %v", c.Name, len(all), kind.Kind, env.Hub.List(t, testenv.Object, ""))
		}
		found = all[0]
		return nil
	})
	return found
}

func TestGitOpsDemoRunsUnchanged(t *testing.T) {
	spoke := env.Spoke("dev")
	repo := checkOut(t, spoke)
	installOperators(t, spoke)

	env.Hub.Kubectl(t, "apply", "-f", filepath.Join(repo, "config/capabilities/composition/logging")).OK(t)
	env.Hub.Kubectl(t, "apply", "-k", filepath.Join(repo, "environments/dev/env")).OK(t)
	env.Hub.WaitCondition(t, testenv.XRD.Named("loggings.capabilities.morningspace.io"), "Offered", "True")
	env.Hub.Kubectl(t, "apply", "-k", filepath.Join(repo, "environments/dev/apps")).OK(t)

	// OLM answers the Subscription with a ClusterServiceVersion, which the second Object only observes.
	subscription := only(t, spoke, subscriptions)
	env.Hub.WaitCondition(t, loggingClaim, "Ready", "False")
	if made := spoke.List(t, csvs, ""); len(made) > 0 {
		t.Fatalf("the hub made what it should only observe: %v", made)
	}
	csv := spoke.Apply(t, `{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: elastic-cloud-eck.v1.8.0, namespace: operators}}`)
	spoke.PatchStatus(t, subscription.Ref(), "status: {currentCSV: "+csv.Name+"}")

	elastic, kibana := only(t, spoke, elastics), only(t, spoke, kibanas)
	for _, r := range []testenv.Resource{elastic, kibana} {
		if r.Str("spec.version") != "7.15.0" || r.GetNamespace() != "dev" {
			t.Errorf("want the dev overlay's version 7.15.0, in namespace dev:\n%s", r)
		}
	}

	// Each of the four in turn is the only one that is not ready.
	states := []struct {
		ref            testenv.Ref
		ready, unready string
	}{
		{kibana.Ref(), "{associationStatus: Established, health: green}", "{health: red}"},
		{elastic.Ref(), "{phase: Ready, health: green}", "{health: yellow}"},
		{csv, "{phase: Succeeded}", "{phase: Installing}"},
		{subscription.Ref(), "{currentCSV: " + csv.Name + "}", "{currentCSV: null}"},
	}
	for _, s := range states {
		spoke.PatchStatus(t, s.ref, "status: "+s.ready)
	}
	env.Hub.WaitCondition(t, loggingClaim, "Ready", "True")
	for _, s := range states {
		spoke.PatchStatus(t, s.ref, "status: "+s.unready)
		env.Hub.WaitCondition(t, loggingClaim, "Ready", "False")
		spoke.PatchStatus(t, s.ref, "status: "+s.ready)
		env.Hub.WaitCondition(t, loggingClaim, "Ready", "True")
	}

	killAndRestart(t, spoke, loggings, 4)

	env.Hub.Kubectl(t, "delete", "--wait=false", "-k", filepath.Join(repo, "environments/dev/apps")).OK(t)
	env.Hub.WaitGone(t, loggingClaim)
	testenv.Eventually(t, func() error {
		left := append(env.Hub.List(t, loggings, ""), env.Hub.List(t, testenv.Object, "crossplane.io/claim-name="+loggingClaim.Name)...)
		for _, kind := range []testenv.Kind{subscriptions, csvs, elastics, kibanas} {
			left = append(left, spoke.List(t, kind, "")...)
		}
		return testenv.Expect(len(left) == 0, "left behind: %v", left)
	})
}
