// Package delivery_test is the one behavioural suite of delivery. Its cases run through a real hub in
// each mode of the design: push with an agent, push alone, and pull. When they have run, everything
// that the hub and the agents emitted is searched for the secret values that the cases planted.
package delivery_test

import (
	"flag"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// home is the ProviderConfig of the hub's own cluster.
const home = "home"

var (
	env testenv.Env
	// cluster is behind every spoke but home.
	cluster *testenv.Cluster
	// applier may do anything there, and observer only what the agent's chart allows in push mode.
	applier, observer *rest.Config
	// shared has the spokes of the cases that break no link.
	shared = map[mode]*spoke{}
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "24") // The cases mostly wait.
	env.Main(m, testenv.Options{
		Spokes: []string{"spoke"}, SpokeControllers: true, Setup: setUp,
		HubFlags: []string{"--log-level=debug", "--spoke-grace=4s", "--agent-timeout=6s"},
	})
}

func setUp(t testenv.TB) {
	cluster = env.Spoke("spoke")
	applier = cluster.ServiceAccount(t, "applier", `[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	observer = cluster.ServiceAccount(t, "observer", `[{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]},
  {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}]`)
	cluster.Apply(t, widgets(sharedGroup))
	xrd := env.Hub.ApplyFile(t, "testdata/platform.yaml")[0]
	env.Hub.Applyf(t, `{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s}, spec: {credentials: {source: InjectedIdentity}}}`, home)
	env.Hub.WaitCondition(t, xrd, "Offered", "True")

	emitted.follow(t, env.Hub, "events.v1.", "objects.v1alpha2.kubernetes.crossplane.io",
		"providerconfigs.v1alpha1.kubernetes.crossplane.io", "apps.v1.delivery.test", "xapps.v1.delivery.test")
	emitted.follow(t, cluster, "events.v1.")
	t.Cleanup(func() { emitted.search(t) })
	for _, m := range modes {
		shared[m] = newSpoke(t, string(m), m)
	}
}

// inEachMode runs a case on each shared spoke.
func inEachMode(t *testing.T, test func(rig)) {
	t.Parallel()
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			t.Parallel()
			test(newRig(t, shared[m]))
		})
	}
}

// onOwnSpokes runs a case on a new spoke of each mode, which it may break. Such cases mostly wait for
// timeouts. Parallel subtests would queue behind all the others, so these run at once, in the test's own slot.
func onOwnSpokes(t *testing.T, test func(rig)) {
	t.Parallel()
	var running sync.WaitGroup
	for _, m := range modes {
		running.Go(func() {
			t.Run(string(m), func(t *testing.T) { test(newRig(t, newSpoke(t, testenv.Name(t), m))) })
		})
	}
	running.Wait()
}
