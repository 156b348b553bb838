// Package v1beta1 holds Crossplane's EnvironmentConfig and Usage.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the version in which this package's kinds are stored.
var GroupVersion = schema.GroupVersion{Group: "apiextensions.crossplane.io", Version: "v1beta1"}

// The kinds in this package.
const (
	EnvironmentConfigKind = "EnvironmentConfig"
	UsageKind             = "Usage"
)

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &EnvironmentConfig{}, &EnvironmentConfigList{}, &Usage{}, &UsageList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
