package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A ControllerConfig shapes a package's Deployment. Its own labels and annotations go to the
// Deployment and the ServiceAccount. Prefer a DeploymentRuntimeConfig.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type ControllerConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec takes metadata (the pod's labels and annotations), replicas, image, imagePullPolicy,
	// imagePullSecrets, serviceAccountName, nodeName, nodeSelector, affinity, tolerations,
	// priorityClassName, runtimeClassName, podSecurityContext, securityContext, resources, args, env,
	// envFrom, ports, volumes and volumeMounts. A package that uses it reports any other field.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *runtime.RawExtension `json:"spec,omitempty"`
}

// ControllerConfigList is a list of ControllerConfigs.
//
// +kubebuilder:object:root=true
type ControllerConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ControllerConfig `json:"items"`
}
