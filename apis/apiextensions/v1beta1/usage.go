package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Usage holds back the deletion of a resource, for a reason or while another resource uses it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=crossplane
// +kubebuilder:metadata:annotations="axle.dev/also-served=v1alpha1"
// +kubebuilder:printcolumn:name="DETAILS",type=string,JSONPath=".metadata.annotations.crossplane\\.io/usage-details"
// +kubebuilder:printcolumn:name="READY",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type Usage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   UsageSpec   `json:"spec"`
	Status UsageStatus `json:"status,omitempty,omitzero"`
}

// UsageList is a list of Usages.
//
// +kubebuilder:object:root=true
type UsageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Usage `json:"items"`
}

// UsageSpec says what is used, and by what or why.
//
// +kubebuilder:validation:XValidation:rule="has(self.by) || has(self.reason)",message="either spec.by or spec.reason must be given"
type UsageSpec struct {
	// Of is the resource that is in use.
	Of UsageResource `json:"of"`
	// By is the resource that uses it.
	By *UsageResource `json:"by,omitempty"`
	// Reason says why the resource must stay.
	Reason string `json:"reason,omitempty"`
	// ReplayDeletion repeats a deletion that was held back, once the Usage is gone.
	ReplayDeletion *bool `json:"replayDeletion,omitempty"`
}

// A UsageResource is a cluster-scoped resource, by name or by selector.
//
// +kubebuilder:validation:XValidation:rule="has(self.resourceRef) || has(self.resourceSelector)",message="either resourceRef or resourceSelector must be given"
type UsageResource struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	// ResourceRef names the resource. It wins over the selector.
	ResourceRef *UsageReference `json:"resourceRef,omitempty"`
	// ResourceSelector is resolved once, into resourceRef.
	ResourceSelector *UsageSelector `json:"resourceSelector,omitempty"`
}

// A UsageReference names a resource.
type UsageReference struct {
	Name string `json:"name"`
}

// A UsageSelector selects a resource.
type UsageSelector struct {
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// MatchControllerRef selects only a resource with the same controller as the Usage.
	MatchControllerRef *bool `json:"matchControllerRef,omitempty"`
}

// UsageStatus says whether the Usage is in force.
type UsageStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
