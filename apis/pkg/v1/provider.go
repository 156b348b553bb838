package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Provider installs the CRDs of a package and runs their controller.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,pkg}
// +kubebuilder:printcolumn:name="Installed",type=string,JSONPath=".status.conditions[?(@.type=='Installed')].status"
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="Package",type=string,JSONPath=".spec.package"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Provider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RuntimePackageSpec `json:"spec"`
	// +optional
	Status PackageStatus `json:"status,omitzero"`
}

// GetSpec implements Package.
func (p *Provider) GetSpec() *PackageSpec { return &p.Spec.PackageSpec }

// GetRuntime implements Package.
func (p *Provider) GetRuntime() *RuntimeSpec { return &p.Spec.RuntimeSpec }

// GetStatus implements Package.
func (p *Provider) GetStatus() *PackageStatus { return &p.Status }

// ProviderList is a list of Providers.
//
// +kubebuilder:object:root=true
type ProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Provider `json:"items"`
}

// A ProviderRevision is one image of a Provider. The hub makes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,pkgrev}
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=".spec.revision"
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=".spec.image"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".spec.desiredState"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type ProviderRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RevisionSpec `json:"spec"`
	// +optional
	Status RevisionStatus `json:"status,omitzero"`
}

// GetSpec implements Revision.
func (r *ProviderRevision) GetSpec() *RevisionSpec { return &r.Spec }

// GetStatus implements Revision.
func (r *ProviderRevision) GetStatus() *RevisionStatus { return &r.Status }

// ProviderRevisionList is a list of ProviderRevisions.
//
// +kubebuilder:object:root=true
type ProviderRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ProviderRevision `json:"items"`
}
