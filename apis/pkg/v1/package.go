package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kind is one of the three types of package.
//
// +kubebuilder:validation:Enum=Configuration;Provider;Function
type Kind string

// The types of package.
const (
	KindConfiguration Kind = "Configuration"
	KindProvider      Kind = "Provider"
	KindFunction      Kind = "Function"
)

// Condition types of a package. A revision has only Healthy.
const (
	// Installed is true while the revision that the spec asks for is the active one.
	Installed = "Installed"
	// Healthy is true while that revision's dependencies and objects are in place and its Deployment is available.
	Healthy = "Healthy"
)

// Package is a Configuration, a Provider or a Function.
//
// +kubebuilder:object:generate=false
type Package interface {
	metav1.Object
	runtime.Object
	GetSpec() *PackageSpec
	// GetRuntime returns nil for a package that runs nothing.
	GetRuntime() *RuntimeSpec
	GetStatus() *PackageStatus
}

// ActivationPolicy says who activates a new revision.
//
// +kubebuilder:validation:Enum=Automatic;Manual
type ActivationPolicy string

// The activation policies.
const (
	ActivateAutomatic ActivationPolicy = "Automatic"
	ActivateManual    ActivationPolicy = "Manual"
)

// PackageSpec says which image to install, and how.
type PackageSpec struct {
	// Package is an OCI reference with a tag or a digest. A Function with the annotation
	// axle.dev/endpoint needs none.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Package string `json:"package,omitempty"`

	// RevisionActivationPolicy, when Manual, leaves a new revision inactive until its
	// spec.desiredState is set to Active.
	// +optional
	// +kubebuilder:default=Automatic
	RevisionActivationPolicy ActivationPolicy `json:"revisionActivationPolicy,omitempty"`

	// RevisionHistoryLimit is the number of inactive revisions to keep. Zero keeps all.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	RevisionHistoryLimit *int64 `json:"revisionHistoryLimit,omitempty"`

	// PackagePullSecrets name Docker config Secrets in the namespace where packages run.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	PackagePullSecrets []corev1.LocalObjectReference `json:"packagePullSecrets,omitempty"`

	// PackagePullPolicy, when Always, looks a tag up again whenever the hub starts or this object changes.
	// +optional
	// +kubebuilder:default=IfNotPresent
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	PackagePullPolicy corev1.PullPolicy `json:"packagePullPolicy,omitempty"`

	// IgnoreCrossplaneConstraints installs a package that asks for another version of Crossplane.
	// +optional
	// +kubebuilder:default=false
	IgnoreCrossplaneConstraints bool `json:"ignoreCrossplaneConstraints,omitempty"`

	// SkipDependencyResolution installs the package without its dependencies.
	// +optional
	// +kubebuilder:default=false
	SkipDependencyResolution bool `json:"skipDependencyResolution,omitempty"`

	// CommonLabels are added to every object that the package holds.
	// +optional
	CommonLabels map[string]string `json:"commonLabels,omitempty"`
}

// RuntimeSpec names what shapes a package's Deployment.
type RuntimeSpec struct {
	// RuntimeConfigRef names a DeploymentRuntimeConfig. The one named default need not exist.
	// +optional
	// +kubebuilder:default={name: default}
	RuntimeConfigRef *RuntimeConfigReference `json:"runtimeConfigRef,omitempty"`

	// ControllerConfigRef names a ControllerConfig, which is applied last.
	// +optional
	ControllerConfigRef *ControllerConfigReference `json:"controllerConfigRef,omitempty"`
}

// RuntimePackageSpec is the spec of a package that runs.
type RuntimePackageSpec struct {
	PackageSpec `json:",inline"`
	RuntimeSpec `json:",inline"`
}

// RuntimeConfigReference names a DeploymentRuntimeConfig.
type RuntimeConfigReference struct {
	// +optional
	// +kubebuilder:default="pkg.crossplane.io/v1beta1"
	APIVersion string `json:"apiVersion,omitempty"`
	// +optional
	// +kubebuilder:default=DeploymentRuntimeConfig
	// +kubebuilder:validation:Enum=DeploymentRuntimeConfig
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

// ControllerConfigReference names a ControllerConfig.
type ControllerConfigReference struct {
	Name string `json:"name"`
}

// PackageStatus is the state of a package.
type PackageStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// CurrentRevision names the revision that is in place. After a failed upgrade it is the old one.
	// +optional
	CurrentRevision string `json:"currentRevision,omitempty"`

	// CurrentIdentifier is the spec.package that CurrentRevision came from.
	// +optional
	CurrentIdentifier string `json:"currentIdentifier,omitempty"`

	// ResolvedPackage is CurrentIdentifier after the default registry and ImageConfigs are applied.
	// +optional
	ResolvedPackage string `json:"resolvedPackage,omitempty"`

	// BuiltIn names the part of the hub that stands in for this package, such as function-auto-ready.
	// +optional
	BuiltIn string `json:"builtIn,omitempty"`

	// Endpoint is the gRPC target of a Function that the hub runs.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
}
