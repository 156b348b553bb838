// Package v1alpha1 holds provider-kubernetes' ProviderConfig, with Axle's additions.
//
// +kubebuilder:object:generate=true
// +groupName=kubernetes.crossplane.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of the kinds in this package.
	GroupVersion = schema.GroupVersion{Group: "kubernetes.crossplane.io", Version: "v1alpha1"}
	// ProviderConfigKind identifies ProviderConfig in its stored version.
	ProviderConfigKind = GroupVersion.WithKind("ProviderConfig")
)

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &ProviderConfig{}, &ProviderConfigList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
