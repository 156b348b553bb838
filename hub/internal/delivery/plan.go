package delivery

import (
	"fmt"
	"time"

	"github.com/axle-hub/axle/internal/converge"
)

// A mode says who applies to a spoke.
type mode int

const (
	modeUnregistered mode = iota // nobody: there is no ProviderConfig
	modePush                     // the hub
	modePull                     // the agent
)

// trustAgent reports whether an agent that says it runs on agentCluster may speak for a spoke. An agent
// that states no cluster cannot be checked. Nor can any in push mode, until the hub has recorded a cluster.
func trustAgent(agentCluster, recordedCluster string, pull bool) bool {
	return agentCluster == "" || agentCluster == recordedCluster || (!pull && recordedCluster == "")
}

// routes is the state of the two ways to a spoke: the hub's engine and the agent.
type routes struct {
	spoke           string
	mode            mode
	recordedCluster string
	hasEngine       bool
	unreachable     string // why the hub gets no answer
	agent           Agent
}

// availabilityOf returns why nothing can be delivered, if that is so, and whether hub or agent observes the spoke.
func availabilityOf(r routes) (obstacle string, observed bool) {
	switch {
	case r.mode == modeUnregistered:
		return fmt.Sprintf("there is no ProviderConfig %q", r.spoke), false
	case r.mode == modePull && r.agent.Connected && !r.agent.Trusted && r.recordedCluster != "":
		return fmt.Sprintf("spoke %s: its agent runs on another cluster; if that is intended, run axle spoke accept %[1]s", r.spoke), false
	case r.mode == modePull && !r.agent.Trusted:
		return fmt.Sprintf("spoke %s: its agent is not connected", r.spoke), false
	case r.mode == modePull && !r.agent.Observing():
		return fmt.Sprintf("spoke %s: its agent cannot reach the API server: %s", r.spoke, r.agent.ClusterError()), false
	case r.mode == modePull:
		return "", true
	case r.unreachable != "":
		// The agent's reports pass through the hub's engine, so they count only if there is one.
		return fmt.Sprintf("spoke %s is unreachable: %s", r.spoke, r.unreachable), r.agent.Observing() && r.hasEngine
	case !r.hasEngine:
		return fmt.Sprintf("spoke %s: the hub is connecting to it", r.spoke), false
	}
	return "", true
}

// graceUsed returns how much of the grace period has passed when a spoke is found to be unobserved: the
// time for which the hub's probe hung, less any of it in which the agent still observed.
func graceUsed(r routes, failedProbeBegan, agentStopped, now time.Time) time.Duration {
	if r.mode != modePush || r.unreachable == "" || failedProbeBegan.IsZero() {
		return 0
	}
	return min(now.Sub(failedProbeBegan), now.Sub(agentStopped))
}

// An agentAction is what an agent is told of an Object that has changed.
type agentAction int

const (
	sendNothing agentAction = iota
	sendSet
	sendForget
)

// agentActionFor decides what to tell an agent. o is nil for an Object that has been forgotten.
func agentActionFor(o *object, pull bool) agentAction {
	switch {
	case o == nil:
		return sendForget
	case pull:
		return sendSet
	case len(o.desired.Manifest) == 0:
		// A read-only agent stops watching before a deletion, or it would ask what became of the resource.
		return sendForget
	case o.report == nil:
		return sendNothing // The agent would not find the resource before the hub has applied it.
	}
	return sendSet
}

// driftBetween infers from two consecutive reports of a pull agent whether it found new drift, and
// whether it repaired drift. The agent's own metrics do not reach the hub.
func driftBetween(before, after *converge.Report) (found, repaired bool) {
	if before == nil || len(after.Drift) == 0 {
		return false, false
	}
	found = !before.Drifted && (len(before.Drift) == 0 || !before.Drift[0].Time.Equal(after.Drift[0].Time))
	return found, !after.Drifted && (found || before.Drifted)
}
