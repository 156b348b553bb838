package spoke_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A managed control plane is away for a while when it is upgraded.
func TestALeaderOutlastsAnOutageOfItsAPIServerUpToItsDeadline(t *testing.T) {
	t.Parallel()
	cluster := env.StartCluster(t, sandbox.Spec{})
	road, config := cluster.Proxy(t)
	hub := cluster.NewHub(t, "--leader-elect", "--kubeconfig="+env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, config)))
	lease := testenv.KindOf("coordination.k8s.io/v1", "Lease").In(testenv.HubNamespace, "axle-hub")
	hub.Start(t)
	leader := cluster.WaitField(t, lease, "spec.leaseDurationSeconds", 60).Str("spec.holderIdentity")

	// A renewal fails after ten seconds of retries, which is when Kubernetes' own default would give up.
	road.Cut()
	testenv.Eventually(t, func() error {
		failed := strings.Count(hub.Log(), "Error retrieving lease lock")
		return testenv.Expect(failed >= 2 || !hub.Running(), "%d renewals have failed", failed)
	})
	last := cluster.Get(t, lease).Str("spec.renewTime")
	road.Heal()
	cluster.Wait(t, lease, func(r testenv.Resource) error {
		return testenv.Expect(r.Str("spec.renewTime") != last && r.Str("spec.holderIdentity") == leader, "the leader has not renewed it")
	})

	hub.Stop(t)
	hub.Flags = append(hub.Flags, "--leader-elect-lease-duration=9s", "--leader-elect-renew-deadline=6s", "--leader-elect-retry-period=1s")
	hub.Start(t)
	cluster.WaitField(t, lease, "spec.leaseDurationSeconds", 9)
	road.Cut()
	if err := hub.WaitExit(t); err == nil || !strings.Contains(hub.Log(), "leader election lost") {
		t.Errorf("the hub ended with %v", err)
	}
}
