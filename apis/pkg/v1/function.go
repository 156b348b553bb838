package v1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Function runs a package that Composition pipelines call.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,pkg}
// +kubebuilder:metadata:annotations="axle.dev/also-served=v1beta1"
// +kubebuilder:printcolumn:name="Installed",type=string,JSONPath=".status.conditions[?(@.type=='Installed')].status"
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="Package",type=string,JSONPath=".spec.package"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Function struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RuntimePackageSpec `json:"spec"`
	// +optional
	Status PackageStatus `json:"status,omitzero"`
}

// GetSpec implements Package.
func (p *Function) GetSpec() *PackageSpec { return &p.Spec.PackageSpec }

// GetRuntime implements Package.
func (p *Function) GetRuntime() *RuntimeSpec { return &p.Spec.RuntimeSpec }

// GetStatus implements Package.
func (p *Function) GetStatus() *PackageStatus { return &p.Status }

// FunctionList is a list of Functions.
//
// +kubebuilder:object:root=true
type FunctionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Function `json:"items"`
}

// A FunctionRevision is one image of a Function. The hub makes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,pkgrev}
// +kubebuilder:metadata:annotations="axle.dev/also-served=v1beta1"
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=".spec.revision"
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=".spec.image"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".spec.desiredState"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type FunctionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RevisionSpec `json:"spec"`
	// +optional
	Status RevisionStatus `json:"status,omitzero"`
}

// GetSpec implements Revision.
func (r *FunctionRevision) GetSpec() *RevisionSpec { return &r.Spec }

// GetStatus implements Revision.
func (r *FunctionRevision) GetStatus() *RevisionStatus { return &r.Status }

// FunctionRevisionList is a list of FunctionRevisions.
//
// +kubebuilder:object:root=true
type FunctionRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FunctionRevision `json:"items"`
}

// AnnotationEndpoint gives the gRPC target of a Function that runs elsewhere. The hub pulls and runs
// nothing for such a Function.
const AnnotationEndpoint = "axle.dev/endpoint"

// Secrets that secure the calls to packaged Functions.
const (
	// SecretFunctionClient, in the hub's namespace, holds the tls.crt, tls.key and ca.crt with which
	// the hub calls the Functions that it runs. It appears with the first of them.
	SecretFunctionClient = "axle-function-client"
	// SecretAuthority, in the namespace where packages run, holds the CA that signs their certificates.
	SecretAuthority = "axle-package-ca"
)

// Endpoint returns the gRPC target to call, or "" if there is none yet.
func (p *Function) Endpoint() string {
	return cmp.Or(p.Annotations[AnnotationEndpoint], p.Status.Endpoint)
}
