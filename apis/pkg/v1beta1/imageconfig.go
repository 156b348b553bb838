package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An ImageConfig sends packages to another registry, gives them a pull secret, or says who must have signed them.
// Of several that match, the one with the longest prefix wins.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories={crossplane}
type ImageConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ImageConfigSpec `json:"spec"`
}

// ImageConfigSpec says which images are meant, and what to do about them.
type ImageConfigSpec struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	MatchImages []ImageMatch `json:"matchImages"`

	// RewriteImage replaces the matched prefix.
	// +optional
	RewriteImage *ImageRewrite `json:"rewriteImage,omitempty"`

	// Registry applies to the image as it is after any rewrite.
	// +optional
	Registry *Registry `json:"registry,omitempty"`

	// Verification has the image's signature checked before it is pulled.
	// +optional
	Verification *Verification `json:"verification,omitempty"`
}

// ImageMatch matches the images that start with Prefix.
type ImageMatch struct {
	// +optional
	// +kubebuilder:default=Prefix
	// +kubebuilder:validation:Enum=Prefix
	Type   string `json:"type,omitempty"`
	Prefix string `json:"prefix"`
}

// ImageRewrite gives an image's new prefix.
type ImageRewrite struct {
	Prefix string `json:"prefix"`
}

// Registry says how to reach a registry.
type Registry struct {
	// +optional
	Authentication *RegistryAuthentication `json:"authentication,omitempty"`
}

// RegistryAuthentication names a Docker config Secret in the namespace where packages run.
type RegistryAuthentication struct {
	PullSecretRef corev1.LocalObjectReference `json:"pullSecretRef"`
}

// ImageConfigList is a list of ImageConfigs.
//
// +kubebuilder:object:root=true
type ImageConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ImageConfig `json:"items"`
}
