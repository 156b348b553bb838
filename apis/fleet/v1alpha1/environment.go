package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func init() { register(&Environment{}, &EnvironmentList{}) }

// An Environment ties the claims of some namespaces to the spokes that they may reach, and says how
// those claims are placed and how changes to them roll out.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=env,categories=axle
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="an Environment's name has at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Spokes",type=integer,JSONPath=`.status.spokes`
// +kubebuilder:printcolumn:name="Reachable",type=integer,JSONPath=`.status.reachableSpokes`
// +kubebuilder:printcolumn:name="After",type=string,JSONPath=`.spec.rollout.after`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Environment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec EnvironmentSpec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status EnvironmentStatus `json:"status,omitempty,omitzero"`
}

// EnvironmentList is a list of Environments.
//
// +kubebuilder:object:root=true
type EnvironmentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Environment `json:"items"`
}

// EnvironmentSpec is what an administrator asks of an Environment.
type EnvironmentSpec struct {
	// Namespaces hold the Environment's claims. Omitted, it is the namespace with the Environment's name.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// SharedNamespaces are those on the hub in which the descendants of every claim may read and compose,
	// beside the claim's own. Omitted, there are none.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	SharedNamespaces []string `json:"sharedNamespaces,omitempty"`

	// Spokes selects the only ProviderConfigs that the claims may reach, of those that belong to no other
	// Environment. Omitted, it selects none. An empty selector selects none too, and is reported as invalid.
	// +optional
	Spokes *metav1.LabelSelector `json:"spokes,omitempty"`

	// Placement gives every claim a copy on each chosen spoke. Omitted, only claims with a
	// spec.placement of their own are placed.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// Values are merged into each Composition's environment. The key `spoke` is Axle's.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// Drift is the default for the Objects of the Environment's claims.
	// +optional
	Drift *EnvironmentDrift `json:"drift,omitempty"`

	// Rollout makes changes move in waves, and new Composition revisions wait at its gates.
	// Omitted, every change reaches every spoke at once.
	// +optional
	Rollout *RolloutPolicy `json:"rollout,omitempty"`

	// DataPolicy says what becomes of a resource that holds data, and that nobody deleted by name.
	// Omitted, it is retained until a person confirms.
	// +optional
	DataPolicy DataPolicy `json:"dataPolicy,omitempty"`
}

// DataPolicy is Retain, which keeps data that nothing wants any more, or Delete, which deletes it.
//
// +kubebuilder:validation:Enum=Retain;Delete
type DataPolicy string

// Data policies.
const (
	DataRetain DataPolicy = "Retain"
	DataDelete DataPolicy = "Delete"
)

// DeletesData reports whether the Environment, which may be nil, retains nothing.
func (e *Environment) DeletesData() bool { return e != nil && e.Spec.DataPolicy == DataDelete }

// EnvironmentDrift says what becomes of changes made on a spoke.
type EnvironmentDrift struct {
	// Policy applies to Objects that state none. Omitted, drift is repaired.
	// +optional
	Policy DriftPolicy `json:"policy,omitempty"`
}

// DriftPolicy is Repair, which puts a change made on a spoke back, or Report, which leaves it.
//
// +kubebuilder:validation:Enum=Repair;Report
type DriftPolicy string

// Drift policies.
const (
	DriftRepair DriftPolicy = "Repair"
	DriftReport DriftPolicy = "Report"
)

// EnvironmentStatus is what the hub observes of an Environment.
type EnvironmentStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions holds Ready and, while the spec is refused, Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Spokes counts the ProviderConfigs that the claims may reach.
	// +optional
	Spokes int32 `json:"spokes"`

	// ReachableSpokes counts those of them that are Reachable.
	// +optional
	ReachableSpokes int32 `json:"reachableSpokes"`

	// Revisions tells, for each Composition, which revision the Environment runs and what the next
	// one waits for. It is kept only where there is a rollout policy, or another Environment follows.
	// +listType=map
	// +listMapKey=composition
	// +optional
	Revisions []RevisionStatus `json:"revisions,omitempty"`
}

// Reasons of an Environment's Ready and Stalled conditions.
const (
	ReasonNamespaceConflict = "NamespaceConflict"
	ReasonInvalidSelector   = "InvalidSelector"
	ReasonSpokeConflict     = "SpokeConflict"
	ReasonRolloutCycle      = "RolloutCycle"
	ReasonAfterNotFound     = "AfterNotFound"
)
