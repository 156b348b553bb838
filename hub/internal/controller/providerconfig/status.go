package providerconfig

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

const (
	reasonConnected      = "Connected"
	reasonNotConnected   = "NotConnected"
	reasonUnreachable    = "Unreachable"
	reasonNoAgent        = "AgentNotConnected"
	reasonBadCredentials = "InvalidCredentials"
	reasonInUse          = "InUse"
)

// A fault is why a connection, or an attempt at one, does not work. The zero value is none.
type fault struct{ reason, message string }

// observation is what the hub itself knows of a spoke in push mode.
type observation struct {
	// connected is set once some credentials have worked, and current if they are those of the spec.
	connected, current bool
	// rejected is why the spec's credentials are not in use, and down why those in use get no answer.
	rejected, down fault
	version        string
	// clusterID is the cluster that answers, if that can be told, and refused why it gets nothing.
	clusterID string
	refused   fault
	// cluster is set while the hub follows the spoke's capacity.
	cluster *clusterinfo.Info
}

// unreachable is why nothing can be delivered. Of two faults, the one in the spec is the one to mend.
func (o observation) unreachable() fault {
	if o.connected && o.down == (fault{}) {
		return o.refused
	}
	return cmp.Or(o.rejected, o.down)
}

// statusFor decides a spoke's status. What is not known yet stays as it is, so that a restart of the
// hub or of the agent writes nothing.
func statusFor(config *spokev1.ProviderConfig, hub observation, agent delivery.State) spokev1.ProviderConfigStatus {
	next := *config.Status.DeepCopy()
	set := func(kind, reason string, f fault) {
		status.Set(&next.Conditions, metav1.Condition{
			Type: kind, Status: status.Of(f == fault{}), Reason: cmp.Or(f.reason, reason), Message: f.message,
			ObservedGeneration: config.Generation,
		})
	}

	expected := expectationOf(config)
	found, answered := foundCluster(config, hub, agent)
	if answered {
		next.Cluster = found
	}
	if answered || next.Cluster != "" {
		c := expected.identified(next.Cluster, config.Pull())
		c.ObservedGeneration = config.Generation
		status.Set(&next.Conditions, c)
	}
	refusal := expected.refusal(found)

	switch {
	case !config.Pull():
		if f := hub.unreachable(); hub.connected || f != (fault{}) {
			set(keys.Reachable, keys.ReasonAvailable, f)
		}
	case refusal != fault{}:
		set(keys.Reachable, "", refusal)
	case agent.Cluster != nil && agent.Cluster.Unreachable != "":
		set(keys.Reachable, "", fault{reasonUnreachable, "the agent cannot reach its API server: " + agent.Cluster.Unreachable})
	case agent.Cluster != nil:
		set(keys.Reachable, keys.ReasonAvailable, fault{})
	case agent.Away:
		set(keys.Reachable, "", fault{reasonNoAgent, "the spoke is in pull mode, and its agent is not connected"})
	}

	switch {
	case agent.Connected && !agent.Believed && !config.Pull() && agent.ClusterID != expected.recorded:
		set(keys.AgentConnected, "", fault{spokev1.ReasonAgentOnAnotherCluster, fmt.Sprintf("the agent runs on another cluster, whose "+
			"kube-system has the UID %s and not %s, so it is ignored: install it on the spoke's cluster", agent.ClusterID, expected.recorded)})
	case agent.Connected:
		set(keys.AgentConnected, reasonConnected, fault{})
	case agent.Away || !meta.IsStatusConditionTrue(next.Conditions, keys.AgentConnected):
		set(keys.AgentConnected, "", fault{reasonNotConnected, "no agent is connected"})
	}

	switch f := hub.rejected; {
	case config.DeletionTimestamp != nil:
		set(keys.Synced, "", fault{reasonInUse, fmt.Sprintf("the deletion waits for the Objects that use this spoke: "+
			"`axle spoke drain %s` moves placed claims off it, and others must be deleted or name another spoke; "+
			"to leave it all as it is, as for a cluster that is gone for good, run `axle spoke remove %[1]s --orphan`", config.Name)})
	case f != fault{} && hub.connected:
		set(keys.Synced, "", fault{f.reason, "the previous credentials stay in use: " + f.message})
	case f != fault{} || hub.current || config.Pull():
		set(keys.Synced, keys.ReasonReconcileSuccess, f)
	}

	if refusal != (fault{}) {
		return next
	}
	next.Version = cmp.Or(hub.version, next.Version)
	for _, info := range []*clusterinfo.Info{hub.cluster, agent.Cluster} {
		if info != nil && info.Unreachable == "" {
			next.Version, next.Capacity = info.Version, info.Capacity
		}
	}
	return next
}
