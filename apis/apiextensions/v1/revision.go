package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Labels that tie a revision to its Composition.
const (
	LabelCompositionName = "crossplane.io/composition-name"
	LabelCompositionHash = "crossplane.io/composition-hash"
)

// A CompositionRevision is a Composition as it once was. The hub makes them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=comprev
// +kubebuilder:metadata:annotations="axle.dev/also-served=v1beta1"
// +kubebuilder:printcolumn:name="REVISION",type=string,JSONPath=".spec.revision"
// +kubebuilder:printcolumn:name="XR-KIND",type=string,JSONPath=".spec.compositeTypeRef.kind"
// +kubebuilder:printcolumn:name="XR-APIVERSION",type=string,JSONPath=".spec.compositeTypeRef.apiVersion"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type CompositionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CompositionRevisionSpec `json:"spec"`
	Status CompositionStatus       `json:"status,omitempty,omitzero"`
}

// CompositionRevisionList is a list of CompositionRevisions.
//
// +kubebuilder:object:root=true
type CompositionRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompositionRevision `json:"items"`
}

// CompositionRevisionSpec is a Composition's spec with a number.
type CompositionRevisionSpec struct {
	CompositionSpec `json:",inline"`

	// Revision is highest on the newest revision. It rises again when a Composition returns to an earlier state.
	Revision int64 `json:"revision"`
}
