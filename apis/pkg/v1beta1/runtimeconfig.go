package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A DeploymentRuntimeConfig shapes the Deployment, Service and ServiceAccount of Providers and Functions.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories={crossplane}
type DeploymentRuntimeConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec DeploymentRuntimeConfigSpec `json:"spec,omitzero"`
}

// DeploymentRuntimeConfigSpec holds the templates. The hub fills in what they omit.
type DeploymentRuntimeConfigSpec struct {
	// +optional
	DeploymentTemplate DeploymentTemplate `json:"deploymentTemplate,omitzero"`
	// +optional
	ServiceTemplate Template `json:"serviceTemplate,omitzero"`
	// +optional
	ServiceAccountTemplate Template `json:"serviceAccountTemplate,omitzero"`
}

// Template gives an object's metadata.
type Template struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
}

// DeploymentTemplate is the starting point of a Deployment.
type DeploymentTemplate struct {
	Template `json:",inline"`

	// Spec is a Deployment's spec. The container named package-runtime runs the package.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *runtime.RawExtension `json:"spec,omitempty"`
}

// TemplateMetadata is the part of an object's metadata that a template may set.
type TemplateMetadata struct {
	// Name replaces the derived name.
	// +optional
	Name string `json:"name,omitempty"`
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// DeploymentRuntimeConfigList is a list of DeploymentRuntimeConfigs.
//
// +kubebuilder:object:root=true
type DeploymentRuntimeConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DeploymentRuntimeConfig `json:"items"`
}
