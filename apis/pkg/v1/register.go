// Package v1 holds Crossplane's package kinds and their revisions.
//
// +kubebuilder:object:generate=true
// +groupName=pkg.crossplane.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API that this package describes.
var GroupVersion = schema.GroupVersion{Group: "pkg.crossplane.io", Version: "v1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&Configuration{}, &ConfigurationList{},
		&Provider{}, &ProviderList{},
		&Function{}, &FunctionList{},
		&ConfigurationRevision{}, &ConfigurationRevisionList{},
		&ProviderRevision{}, &ProviderRevisionList{},
		&FunctionRevision{}, &FunctionRevisionList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
