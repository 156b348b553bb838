package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// ReportField is the field of a claim's status that holds its ClaimReport.
const ReportField = "axle"

// ClaimReport is a claim's status.axle. It repeats what cluster-scoped resources say of this one
// claim, because RBAC cannot give a team only its own of those. Its lists are bounded.
//
// +structType=atomic
type ClaimReport struct {
	// Environment is the claim's Environment, if it has one.
	// +optional
	Environment string `json:"environment,omitempty"`

	// Candidate is the revision of the claim's Composition that waits to enter the Environment.
	// +optional
	Candidate string `json:"candidate,omitempty"`

	// WaitingFor is the gate at which the candidate waits.
	// +optional
	WaitingFor Gate `json:"waitingFor,omitempty"`

	// ObservedMetadata is a digest of the claim's labels and annotations that status.rollout speaks of.
	// +optional
	ObservedMetadata string `json:"observedMetadata,omitempty"`

	// Authored names those of status.placement and status.rollout that the XRD defines itself.
	// +listType=atomic
	// +optional
	Authored []string `json:"authored,omitempty"`

	// Resources are the claim's composites, each followed by what it composes. Of more than 50, the gravest are kept.
	// +listType=atomic
	// +optional
	Resources []ReportedResource `json:"resources,omitempty"`

	// Spokes explains the placement on up to 20 of the spokes that the claim may reach.
	// +listType=atomic
	// +optional
	Spokes []ReportedSpoke `json:"spokes,omitempty"`

	// Shortage says why too few spokes qualify.
	// +optional
	Shortage string `json:"shortage,omitempty"`

	// Retained lists up to 5 of the claim's RetainedResources.
	// +listType=atomic
	// +optional
	Retained []ReportedRecord `json:"retained,omitempty"`

	// Omitted counts what the lists leave out.
	// +optional
	Omitted Omitted `json:"omitted,omitempty,omitzero"`
}

// Omitted counts what a ClaimReport has no room for.
type Omitted struct {
	// Resources counts composites and composed resources.
	// +optional
	Resources int32 `json:"resources,omitempty"`
	// Drifted counts those among them whose drift stands.
	// +optional
	Drifted int32 `json:"drifted,omitempty"`
	// Repaired counts those among them whose drift was repaired.
	// +optional
	Repaired int32 `json:"repaired,omitempty"`
	// Spokes counts spokes. It may lag, since a change of it alone is not written.
	// +optional
	Spokes int32 `json:"spokes,omitempty"`
	// Retained counts RetainedResources.
	// +optional
	Retained int32 `json:"retained,omitempty"`
}

// ReportedResource is a composite or a composed resource.
type ReportedResource struct {
	// Depth is how many composites are above it. Its parent is the last entry before it with one less.
	// +optional
	Depth int32 `json:"depth,omitempty"`
	// Kind is omitted for an Object that has a target.
	// +optional
	Kind string `json:"kind,omitempty"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Spoke is omitted for an Object on the spoke of its copy.
	// +optional
	Spoke string `json:"spoke,omitempty"`
	// Target is an Object's resource on its spoke.
	// +optional
	Target *ReportedTarget `json:"target,omitempty"`
	// State is omitted for a resource that is Synced, Ready and Healthy, and has not drifted.
	// +optional
	State *ReportedState `json:"state,omitempty"`
	// Drift is an Object's last drift, in up to 5 fields.
	// +listType=atomic
	// +optional
	Drift []objectv1.Drift `json:"drift,omitempty"`
	// MoreDrift counts its further fields.
	// +optional
	MoreDrift int32 `json:"moreDrift,omitempty"`
}

// ReportedTarget names a resource on a spoke.
type ReportedTarget struct {
	Kind string `json:"kind"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ReportedState holds the status of each condition that a resource has for its present generation.
type ReportedState struct {
	// +optional
	Synced metav1.ConditionStatus `json:"synced,omitempty"`
	// +optional
	Ready metav1.ConditionStatus `json:"ready,omitempty"`
	// +optional
	Healthy metav1.ConditionStatus `json:"healthy,omitempty"`
	// +optional
	Drifted metav1.ConditionStatus `json:"drifted,omitempty"`
	// Message is that of the first one that is amiss.
	// +optional
	Message string `json:"message,omitempty"`
	// Gravity is 1 if it is only not Ready, 2 if it waits, 3 if it cannot be seen and 4 if it has failed.
	// +optional
	Gravity int32 `json:"gravity,omitempty"`
	// Held is set on a composite whose own render has turned empty.
	// +optional
	Held bool `json:"held,omitempty"`
}

// ReportedSpoke is one spoke's score or refusal.
type ReportedSpoke struct {
	// Spoke is the ProviderConfig's name.
	Spoke string `json:"spoke"`
	// Outcome is Placed, Chosen, Leaving, Anchored, Stranded, Eligible or Refused.
	Outcome string `json:"outcome"`
	// Score is omitted for a spoke that is not in the running. Higher is better.
	// +optional
	Score *int `json:"score,omitempty"`
	// Reason says why it is not.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// ReportedRecord is a RetainedResource, in that kind's own words.
type ReportedRecord struct {
	Name string `json:"name"`
	// +optional
	Spoke    string       `json:"spoke,omitempty"`
	Resource ResourceName `json:"resource"`
	Cause    string       `json:"cause"`
	Data     string       `json:"data"`
	// +optional
	Action RetainedAction `json:"action,omitempty"`
}
