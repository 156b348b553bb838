// Package deletion_test checks each fate of a resource through a real hub, in each delivery mode. Its
// spokes are one cluster. The hub's cluster has no controllers, so the cases play those where needed.
package deletion_test

import (
	_ "embed"
	"flag"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// The spokes are named after their modes.
const (
	push    = "push"
	watched = "watched"
	pull    = "pull"
)

const group = "deletion.test"

var (
	env     testenv.Env
	cluster *testenv.Cluster
	spokes  = []string{push, watched, pull}

	//go:embed testdata/platform.yaml
	platform string
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12") // The cases mostly wait.
	env.Main(m, testenv.Options{Spokes: []string{"spoke"}, SpokeControllers: true, Setup: setUp})
}

func setUp(t testenv.TB) {
	cluster = env.Spoke("spoke")
	define(t, group)
	defineStores(t, cluster)
	defineStores(t, env.Hub)
	env.Register(t, push, cluster, "mode="+push)
	env.Register(t, watched, cluster, "mode="+watched)
	env.Hub.Apply(t, `{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: pull, labels: {mode: pull}}, spec: {credentials: {source: Agent}}}`)
	env.StartAgent(t, watched, cluster)
	env.StartAgent(t, pull, cluster)
	for _, spoke := range spokes {
		env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(spoke), "Reachable", "True")
	}
}

// define serves Boxes in a group. The Composition "inner" is for nested ones.
func define(t testenv.TB, group string) {
	text := strings.ReplaceAll(platform, "$GROUP", group)
	xrd := env.Hub.ApplyAll(t, text)[0]
	env.Hub.Apply(t, strings.ReplaceAll(strings.SplitN(text, "\n---\n", 2)[1], "outer.", "inner."))
	env.Hub.WaitCondition(t, xrd, "Offered", "True")
}

// inEachMode runs a case on each spoke, in an Environment of its own with these further fields.
func inEachMode(t *testing.T, environment string, test func(rig)) {
	onEachSpoke(t, func(r rig) {
		r.applyEnvironment(environment, r.spoke)
		test(r)
	})
}

// onEachSpoke runs a case that has no claim, and so needs no Environment. Each new Environment has the hub
// reconcile what all the other cases have made.
func onEachSpoke(t *testing.T, test func(rig)) {
	t.Parallel()
	for _, spoke := range spokes {
		t.Run(spoke, func(t *testing.T) {
			t.Parallel()
			test(rig{T: t, spoke: spoke, ns: cluster.NewNamespace(t, env.Hub), group: group})
		})
	}
}

// defineStores serves a custom kind that no controller acts on.
func defineStores(t testenv.TB, c *testenv.Cluster) {
	c.Apply(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: stores.`+group+`}, spec: {
  group: `+group+`, scope: Namespaced, names: {kind: Store, plural: stores}, versions: [
  {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
}
