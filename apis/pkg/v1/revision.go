package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// LabelPackage names, on a revision, the package that it belongs to.
const LabelPackage = "pkg.crossplane.io/package"

// Revision is a ConfigurationRevision, a ProviderRevision or a FunctionRevision.
//
// +kubebuilder:object:generate=false
type Revision interface {
	metav1.Object
	runtime.Object
	GetSpec() *RevisionSpec
	GetStatus() *RevisionStatus
}

// RevisionState says whether a revision is the one in use.
type RevisionState string

// The states of a revision.
const (
	RevisionActive   RevisionState = "Active"
	RevisionInactive RevisionState = "Inactive"
)

// RevisionSpec records one image of a package. Fields that Crossplane wrote and Axle does not read
// are kept, for the way back.
//
// +kubebuilder:pruning:PreserveUnknownFields
type RevisionSpec struct {
	// DesiredState is Active or Inactive. Set it only under the Manual activation policy.
	// +optional
	DesiredState RevisionState `json:"desiredState"`

	// Image is the package's spec.package.
	Image string `json:"image"`

	// Revision orders a package's revisions, the latest last.
	Revision int64 `json:"revision"`

	// Digest is what Image pointed to when it was pulled. A revision made by Crossplane has none.
	// +optional
	Digest string `json:"digest,omitempty"`

	// Contents is what the image holds, so that a hub needs no registry for what is installed.
	// +optional
	Contents *Contents `json:"contents,omitempty"`
}

// Contents sums up a package's image.
type Contents struct {
	// Name is the name in the package's crossplane.yaml.
	Name string `json:"name"`

	// Crossplane is the range of Crossplane versions that the package accepts. Omitted: any.
	// +optional
	Crossplane string `json:"crossplane,omitempty"`

	// Family is the provider family whose kinds this Provider may use.
	// +optional
	Family string `json:"family,omitempty"`

	// RuntimeImage is the image to run. Omitted: the package's own.
	// +optional
	RuntimeImage string `json:"runtimeImage,omitempty"`

	// RequestsPermissions is set if the package asks for rights beyond its own kinds. The hub grants none.
	// +optional
	RequestsPermissions bool `json:"requestsPermissions,omitempty"`

	// +optional
	// +kubebuilder:validation:MaxItems=256
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// +optional
	// +kubebuilder:validation:MaxItems=4000
	Objects []ObjectReference `json:"objects,omitempty"`
}

// Dependency is a package that another needs.
type Dependency struct {
	Kind Kind `json:"kind"`
	// Package is a repository, without tag or digest.
	Package string `json:"package"`
	// Version is a range of semantic versions, or a digest.
	Version string `json:"version"`
}

// ObjectReference names a cluster-scoped object of a package.
type ObjectReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// RevisionStatus is the state of a revision.
type RevisionStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ObjectRefs lists the objects that the revision installed.
	// +optional
	ObjectRefs []ObjectReference `json:"objectRefs,omitempty"`

	// Fingerprint identifies those objects as they were installed. When it no longer matches, the
	// hub installs them again.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
}
