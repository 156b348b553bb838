// Package v1alpha2 holds provider-kubernetes' Object, with Axle's additions.
//
// +kubebuilder:object:generate=true
// +groupName=kubernetes.crossplane.io
package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of the kinds in this package.
	GroupVersion = schema.GroupVersion{Group: "kubernetes.crossplane.io", Version: "v1alpha2"}
	// ObjectKind identifies Object in its stored version.
	ObjectKind = GroupVersion.WithKind("Object")
)

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Object{}, &ObjectList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
