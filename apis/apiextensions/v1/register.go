// Package v1 holds Crossplane's CompositeResourceDefinition, Composition and CompositionRevision.
//
// +kubebuilder:object:generate=true
// +groupName=apiextensions.crossplane.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the version in which this package's kinds are stored.
var GroupVersion = schema.GroupVersion{Group: "apiextensions.crossplane.io", Version: "v1"}

// The kinds in this package.
const (
	CompositeResourceDefinitionKind = "CompositeResourceDefinition"
	CompositionKind                 = "Composition"
	CompositionRevisionKind         = "CompositionRevision"
)

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&CompositeResourceDefinition{}, &CompositeResourceDefinitionList{},
		&Composition{}, &CompositionList{},
		&CompositionRevision{}, &CompositionRevisionList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
