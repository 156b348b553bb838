package v1alpha1

import "github.com/axle-hub/axle/apis/keys"

// Annotations of a ProviderConfig. Each holds the UID of a cluster's namespace kube-system.
const (
	// AnnotationRecordedCluster is the cluster that the spoke's resources are delivered to.
	AnnotationRecordedCluster = keys.StatePrefix + "cluster"
	// AnnotationCluster is a cluster that may take the recorded one's place. While none is recorded,
	// it is the only one that may be.
	AnnotationCluster = "fleet.axle.dev/cluster"
)

// Identified is the condition that says whether a ProviderConfig leads to the cluster that it remembers.
const Identified = "Identified"

// Reasons that concern a spoke's identity.
const (
	// ReasonExpectedCluster goes with Identified being True.
	ReasonExpectedCluster = "ExpectedCluster"
	// ReasonClusterChanged goes with Identified and Reachable being False.
	ReasonClusterChanged = "ClusterChanged"
	// ReasonCheckOff goes with Identified being Unknown: kube-system cannot be read.
	ReasonCheckOff = "CheckOff"
	// ReasonAgentOnAnotherCluster goes with AgentConnected being False, in push mode.
	ReasonAgentOnAnotherCluster = "AgentOnAnotherCluster"
)
