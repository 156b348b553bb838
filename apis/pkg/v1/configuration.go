package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Configuration installs the XRDs and Compositions of a package.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,pkg}
// +kubebuilder:printcolumn:name="Installed",type=string,JSONPath=".status.conditions[?(@.type=='Installed')].status"
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="Package",type=string,JSONPath=".spec.package"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Configuration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PackageSpec `json:"spec"`
	// +optional
	Status PackageStatus `json:"status,omitzero"`
}

// GetSpec implements Package.
func (p *Configuration) GetSpec() *PackageSpec { return &p.Spec }

// GetRuntime implements Package.
func (p *Configuration) GetRuntime() *RuntimeSpec { return nil }

// GetStatus implements Package.
func (p *Configuration) GetStatus() *PackageStatus { return &p.Status }

// ConfigurationList is a list of Configurations.
//
// +kubebuilder:object:root=true
type ConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Configuration `json:"items"`
}

// A ConfigurationRevision is one image of a Configuration. The hub makes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,pkgrev}
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=".spec.revision"
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=".spec.image"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".spec.desiredState"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type ConfigurationRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RevisionSpec `json:"spec"`
	// +optional
	Status RevisionStatus `json:"status,omitzero"`
}

// GetSpec implements Revision.
func (r *ConfigurationRevision) GetSpec() *RevisionSpec { return &r.Spec }

// GetStatus implements Revision.
func (r *ConfigurationRevision) GetStatus() *RevisionStatus { return &r.Status }

// ConfigurationRevisionList is a list of ConfigurationRevisions.
//
// +kubebuilder:object:root=true
type ConfigurationRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ConfigurationRevision `json:"items"`
}
