package providerconfig

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

const (
	reasonConnected          = "Connected"
	reasonNotConnected       = "NotConnected"
	reasonUnreachable        = "Unreachable"
	reasonAgentNotConnected  = "AgentNotConnected"
	reasonInvalidCredentials = "InvalidCredentials"
	reasonInUse              = "InUse"
)

// statusFor decides a spoke's status. What is not known yet stays as it is, so that a restart of the
// hub or of the agent writes nothing. The functions for single conditions return nil for that.
func statusFor(seen snapshot, now metav1.Time) spokev1.ProviderConfigStatus {
	config := seen.config
	next := *config.Status.DeepCopy()
	set := func(c *metav1.Condition) {
		if c != nil {
			c.ObservedGeneration, c.LastTransitionTime = config.Generation, now
			status.Set(&next.Conditions, *c)
		}
	}

	expected := expectedClusterOf(config)
	found, answered := seen.foundCluster()
	if answered {
		next.Cluster = found
	}
	if answered || next.Cluster != "" {
		set(identifiedCondition(expected, next.Cluster, config.Pull()))
	}
	mismatch := expected.mismatch(found)
	set(reachableCondition(seen, mismatch))
	set(agentCondition(seen, expected.recorded))
	set(syncedCondition(seen))
	if isDraining(config) {
		set(drainedCondition(config.Name, seen.dependents, meta.IsStatusConditionFalse(next.Conditions, keys.Reachable)))
	} else {
		meta.RemoveStatusCondition(&next.Conditions, keys.Drained)
	}

	if mismatch.failed() {
		return next // Another cluster's version and capacity are not the spoke's.
	}
	next.Version = cmp.Or(seen.hub.version, next.Version)
	for _, info := range []*clusterinfo.Info{seen.hub.clusterInfo, seen.agent.Cluster} {
		if info != nil && info.Unreachable == "" {
			next.Version, next.Capacity = info.Version, info.Capacity
		}
	}
	return next
}

// condition is true with okReason, unless f is a failure.
func condition(conditionType, okReason string, f failure) *metav1.Condition {
	return new(status.New(conditionType, status.Of(!f.failed()), cmp.Or(f.reason, okReason), f.message))
}

func reachableCondition(seen snapshot, mismatch failure) *metav1.Condition {
	var f failure
	switch {
	case !seen.config.Pull():
		if f = seen.hub.unreachable(); !seen.hub.connected && !f.failed() {
			return nil
		}
	case mismatch.failed():
		f = mismatch
	case seen.agent.ClusterError() != "":
		f = failure{reasonUnreachable, "the agent cannot reach its API server: " + seen.agent.ClusterError()}
	case seen.agent.Cluster != nil:
	case seen.agent.Missing:
		f = failure{reasonAgentNotConnected, "the spoke is in pull mode, and its agent is not connected"}
	default:
		return nil
	}
	return condition(keys.Reachable, keys.ReasonAvailable, f)
}

func agentCondition(seen snapshot, recordedCluster string) *metav1.Condition {
	var f failure
	switch agent := seen.agent; {
	case agent.Connected && !agent.Trusted && !seen.config.Pull() && agent.ClusterID != recordedCluster:
		f = failure{spokev1.ReasonAgentOnAnotherCluster, fmt.Sprintf("the agent runs on another cluster, whose "+
			"kube-system has the UID %s and not %s, so it is ignored: install it on the spoke's cluster", agent.ClusterID, recordedCluster)}
	case agent.Connected:
	case agent.Missing || !meta.IsStatusConditionTrue(seen.config.Status.Conditions, keys.AgentConnected):
		f = failure{reasonNotConnected, "no agent is connected"}
	default:
		return nil
	}
	return condition(keys.AgentConnected, reasonConnected, f)
}

func syncedCondition(seen snapshot) *metav1.Condition {
	f := seen.hub.specFailure
	switch {
	case seen.config.DeletionTimestamp != nil:
		f = failure{reasonInUse, fmt.Sprintf("the deletion waits for the Objects that use this spoke: "+
			"`axle spoke drain %s` moves placed claims off it, and others must be deleted or name another spoke; "+
			"to leave it all as it is, as for a cluster that is gone for good, run `axle spoke remove %[1]s --orphan`", seen.config.Name)}
	case f.failed() && seen.hub.connected:
		f.message = "the previous credentials stay in use: " + f.message
	case !f.failed() && !seen.hub.upToDate && !seen.config.Pull():
		return nil
	}
	return condition(keys.Synced, keys.ReasonReconcileSuccess, f)
}

// maxNamed is how many dependents of each sort a message names.
const maxNamed = 3

// isDraining reports whether a Source wants to prune a spoke, and waits for its condition Drained.
func isDraining(config *spokev1.ProviderConfig) bool {
	return config.Annotations[keys.AnnotationPrunedBy] != ""
}

// dependents are what keeps a spoke from being drained.
type dependents struct {
	// claims have a resource or a copy there, and objects belong to no claim. Both are namespace/name.
	claims, objects sets.Set[string]
	// retained are RetainedResources, whose data can be deleted only while the hub can reach the spoke.
	retained sets.Set[string]
}

func (d dependents) none() bool { return len(d.claims)+len(d.objects)+len(d.retained) == 0 }

// drainedCondition says what a spoke waits for, and what ends each wait.
func drainedCondition(spoke string, d dependents, unreachable bool) *metav1.Condition {
	if d.none() {
		return condition(keys.Drained, keys.Drained, failure{})
	}
	var parts []string
	for _, group := range []struct {
		names  sets.Set[string]
		format string
	}{
		{d.claims, "waiting for claims to leave (%s): the condition Placed of each says what holds it up, and one without placement must be deleted or name another spoke"},
		{d.objects, "waiting for Objects (%s): delete them, or have them name another spoke"},
		{d.retained, "waiting for a decision on retained data (%s): run `axle retained delete` or `axle retained release` for each"},
	} {
		if len(group.names) > 0 {
			parts = append(parts, fmt.Sprintf(group.format, firstNames(group.names)))
		}
	}
	orphan := "`axle spoke remove " + spoke + " --orphan`"
	if unreachable {
		parts = append([]string{"the spoke is unreachable, so nothing is removed from it: if it is gone for good, run " + orphan}, parts...)
	} else {
		parts = append(parts, "to leave it all running there instead, run "+orphan)
	}
	return condition(keys.Drained, "", failure{reasonInUse, strings.Join(append(parts, "to keep the spoke, put its file back"), "; ")})
}

func firstNames(names sets.Set[string]) string {
	text := strings.Join(sets.List(names)[:min(len(names), maxNamed)], ", ")
	if more := len(names) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
