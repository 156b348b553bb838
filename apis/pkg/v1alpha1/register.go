// Package v1alpha1 holds ControllerConfig, the forerunner of DeploymentRuntimeConfig.
//
// +kubebuilder:object:generate=true
// +groupName=pkg.crossplane.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API that this package describes.
var GroupVersion = schema.GroupVersion{Group: "pkg.crossplane.io", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&ControllerConfig{}, &ControllerConfigList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
