package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { register(&RetainedResource{}, &RetainedResourceList{}) }

// Retained is the condition of a claim that has RetainedResources. It is absent otherwise.
const Retained = "Retained"

// A RetainedResource records a resource that holds data and that nothing wants any more. Nobody
// deleted it by name, so it stays until a person decides. The hub makes the record, and deletes it when
// the resource is wanted again. Deleting the record deletes nothing else.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=retained,categories=axle
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Spoke",type=string,JSONPath=`.spec.spoke`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.resource.kind`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.resource.namespace`
// +kubebuilder:printcolumn:name="Resource",type=string,JSONPath=`.spec.resource.name`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.spec.cause`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.spec.since`
type RetainedResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RetainedResourceSpec `json:"spec"`
	// +optional
	Status RetainedResourceStatus `json:"status,omitempty,omitzero"`
}

// RetainedResourceList is a list of RetainedResources.
//
// +kubebuilder:object:root=true
type RetainedResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RetainedResource `json:"items"`
}

// RetainedResourceSpec says what is retained and why. People set only the action.
type RetainedResourceSpec struct {
	// Spoke is the ProviderConfig of the resource's cluster. Omitted, the resource is on the hub.
	// +optional
	Spoke string `json:"spoke,omitempty"`

	// Resource is what is retained.
	Resource ResourceName `json:"resource"`

	// Holder is the Object, composite or Source that let it go.
	Holder ResourceName `json:"holder"`

	// Claim is the claim that the holder was composed for, if any.
	// +optional
	Claim *ResourceName `json:"claim,omitempty"`

	// Environment is that of the claim or the Source, if any.
	// +optional
	Environment string `json:"environment,omitempty"`

	// Cause is why the holder let it go, such as LeftRender, LeftFolder, TargetChanged,
	// NamespaceDeleted or Moved.
	Cause string `json:"cause"`

	// Data says what deleting it would lose.
	Data string `json:"data"`

	// Since is when it was retained.
	Since metav1.MicroTime `json:"since"`

	// Action is a person's decision. The record goes once it is carried out. Omitted, the resource stays retained.
	// +optional
	Action RetainedAction `json:"action,omitempty"`
}

// RetainedAction is Delete, which deletes the resource with its data, or Release, which takes Axle's
// marks off it and leaves it for good.
//
// +kubebuilder:validation:Enum=Delete;Release
type RetainedAction string

// Actions on a retained resource.
const (
	RetainedDelete  RetainedAction = "Delete"
	RetainedRelease RetainedAction = "Release"
)

// ResourceName names a resource of any kind.
type ResourceName struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r ResourceName) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Describe names the resource and its cluster.
func (s *RetainedResourceSpec) Describe() string {
	if s.Spoke == "" {
		return s.Resource.String() + " on the hub"
	}
	return s.Resource.String() + " on spoke " + s.Spoke
}

// RetainedResourceStatus says why an action has not been carried out.
type RetainedResourceStatus struct {
	// Conditions holds Synced, which is False while an action waits or is refused.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
