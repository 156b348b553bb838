package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SealedSecretKind is the kind of a SealedSecret.
const SealedSecretKind = "SealedSecret"

// A SealedSecret is a Secret encrypted for the hub, safe to keep in git. The hub unseals it into a
// Secret of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=='Synced')].message`
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=`.status.conditions[?(@.type=='Synced')].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SealedSecret struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SealedSecretSpec `json:"spec"`
	// +optional
	Status SealedSecretStatus `json:"status,omitzero"`
}

// SealedSecretSpec holds the encrypted values and the rest of the Secret.
type SealedSecretSpec struct {
	// EncryptedData holds each of the Secret's values, encrypted and in base64.
	EncryptedData map[string]string `json:"encryptedData"`
	// Template gives the parts of the Secret that are not secret.
	// +optional
	Template SecretTemplate `json:"template,omitzero"`
	// Data is an obsolete format that holds the whole Secret. Axle does not unseal it.
	// +optional
	Data string `json:"data,omitempty"`
}

// SecretTemplate is the plain part of a Secret.
type SecretTemplate struct {
	// +optional
	// +nullable
	Metadata SecretMetadata `json:"metadata,omitzero"`
	// Type is the Secret's type. Omitted, it is Opaque.
	// +optional
	Type string `json:"type,omitempty"`
	// Immutable makes the Secret refuse changes to its data.
	// +optional
	Immutable *bool `json:"immutable,omitempty"`
	// Data holds more values. Each is a Go template that can use the decrypted values by their keys.
	// +optional
	// +nullable
	Data map[string]string `json:"data,omitempty"`
}

// SecretMetadata is the metadata of the Secret. Other fields are kept and have no effect.
//
// +kubebuilder:pruning:PreserveUnknownFields
type SecretMetadata struct {
	// Name records what the Secret was called when it was sealed.
	// +optional
	Name string `json:"name,omitempty"`
	// Namespace records where the Secret was when it was sealed.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// SealedSecretStatus says whether the Secret is in place.
type SealedSecretStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Synced.
	// +optional
	Conditions []Condition `json:"conditions,omitempty"`
}

// Condition admits both a standard condition and the Sealed Secrets controller's, which has no reason.
type Condition struct {
	Type   string                 `json:"type"`
	Status metav1.ConditionStatus `json:"status"`
	// +optional
	Reason string `json:"reason,omitempty"`
	// +optional
	Message string `json:"message,omitempty"`
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
	// LastUpdateTime is written only by the Sealed Secrets controller.
	// +optional
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
}

// SealedSecretList is a list of SealedSecrets.
//
// +kubebuilder:object:root=true
type SealedSecretList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SealedSecret `json:"items"`
}
