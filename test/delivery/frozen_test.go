package delivery_test

import (
	"testing"
	"time"

	"github.com/axle-hub/axle/apis/keys"
)

// A stalled link is to hub and agent what an API server under SIGSTOP is: connections stay open, and nothing comes.
func TestAFrozenSpokeHasUnknownHealthInTime(t *testing.T) {
	// docs/drift-and-health.md gives 30 s to notice the loss, and then the suite's --spoke-grace. The rest is for the status write.
	const bound = 30*time.Second + 4*time.Second + 5*time.Second
	onOwnSpokes(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		o.waitCondition(keys.Healthy, "True")
		frozen := time.Now()
		r.hubs.Stall()
		r.agents.Stall()
		since := o.waitCondition(keys.Healthy, "Unknown", r.name).Condition(keys.Healthy).LastTransitionTime
		if took := since.Sub(frozen); took > bound {
			r.Errorf("Healthy stayed True for %s, want at most %s", took, bound)
		} else {
			r.Logf("Healthy stayed True for %s", took)
		}
		r.hubs.Heal()
		r.agents.Heal()
		o.waitCondition(keys.Healthy, "True")
	})
}
