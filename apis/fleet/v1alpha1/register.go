// Package v1alpha1 holds Axle's own kinds, and the fields that Axle adds to claims and composites.
//
// +kubebuilder:object:generate=true
// +groupName=fleet.axle.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "fleet.axle.dev", Version: "v1alpha1"}

// kinds is filled by the file of each kind, through register.
var kinds []runtime.Object

func register(objects ...runtime.Object) { kinds = append(kinds, objects...) }

// AddToScheme adds the kinds in this package to a scheme.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, kinds...)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
