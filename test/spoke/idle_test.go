package spoke_test

import (
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// It is not parallel, because it stops the hub and counts requests. It comes before the tests that
// leave spokes with faults, which the hub does keep probing.
func TestARestartWritesNoStatusAndAnIdleSpokeGetsNoRequests(t *testing.T) {
	name := testenv.Name(t)
	config := env.Register(t, name, dev)
	deliver(t, name, "1")
	env.Hub.WaitField(t, config, "status.capacity.pods", "0")
	version := env.Hub.WaitCondition(t, config, keys.Synced, "True").GetResourceVersion()

	before := dev.Requests(t)
	env.Axle.Restart(t)
	testenv.Eventually(t, func() error {
		return testenv.Expect(dev.Requests(t).Since(before).Of("pods").Total() > 0, "the hub has not listed pods")
	})
	waitOutGracePeriod(t)
	before = dev.Requests(t)
	waitOutGracePeriod(t)
	if made := dev.Requests(t).Since(before); made.Total() > 0 {
		t.Errorf("an idle spoke got %v", made)
	}
	if got := env.Hub.Get(t, config); got.GetResourceVersion() != version {
		t.Errorf("the ProviderConfig was written:\n%s", got)
	}
}

// waitOutGracePeriod lets time pass by the hub's own clock: that which it gives an agent to connect.
func waitOutGracePeriod(t *testing.T) {
	t.Helper()
	config := applyConfig(t, testenv.Name(t), "credentials: {source: Agent}")
	env.Hub.WaitCondition(t, config, keys.Reachable, "False", "AgentNotConnected")
}
