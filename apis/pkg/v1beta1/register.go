// Package v1beta1 holds the kinds that say how packages are pulled and run.
//
// +kubebuilder:object:generate=true
// +groupName=pkg.crossplane.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API that this package describes.
var GroupVersion = schema.GroupVersion{Group: "pkg.crossplane.io", Version: "v1beta1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&DeploymentRuntimeConfig{}, &DeploymentRuntimeConfigList{},
		&ImageConfig{}, &ImageConfigList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
