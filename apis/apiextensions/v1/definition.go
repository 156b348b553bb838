package v1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A CompositeResourceDefinition (XRD) defines a kind of composite and, optionally, its claim.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=xrd;xrds
// +kubebuilder:metadata:annotations="axle.dev/also-served=v2"
// +kubebuilder:printcolumn:name="ESTABLISHED",type=string,JSONPath=".status.conditions[?(@.type=='Established')].status"
// +kubebuilder:printcolumn:name="OFFERED",type=string,JSONPath=".status.conditions[?(@.type=='Offered')].status"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type CompositeResourceDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CompositeResourceDefinitionSpec   `json:"spec"`
	Status CompositeResourceDefinitionStatus `json:"status,omitempty,omitzero"`
}

// CompositeResourceDefinitionList is a list of XRDs.
//
// +kubebuilder:object:root=true
type CompositeResourceDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompositeResourceDefinition `json:"items"`
}

// CompositeResourceDefinitionSpec describes the composite's and the claim's API.
type CompositeResourceDefinitionSpec struct {
	// Group is the API group of both kinds. The XRD's name must be <names.plural>.<group>.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="Value is immutable"
	Group string `json:"group"`

	// Names are the composite's names.
	// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind && self.plural == oldSelf.plural",message="kind and plural are immutable"
	Names extv1.CustomResourceDefinitionNames `json:"names"`

	// ClaimNames are the claim's names. Omitted, no claim is offered.
	// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind && self.plural == oldSelf.plural",message="kind and plural are immutable"
	ClaimNames *extv1.CustomResourceDefinitionNames `json:"claimNames,omitempty"`

	// Scope is Crossplane 2's field. Only LegacyCluster is supported, and omission means it.
	Scope Scope `json:"scope,omitempty"`

	// ConnectionSecretKeys are the only keys that a composite's connection secret may hold. Omitted, it may hold any.
	ConnectionSecretKeys []string `json:"connectionSecretKeys,omitempty"`

	// DefaultCompositeDeletePolicy is the default of a claim's compositeDeletePolicy.
	// +kubebuilder:default=Background
	DefaultCompositeDeletePolicy CompositeDeletePolicy `json:"defaultCompositeDeletePolicy,omitempty"`

	// DefaultCompositionRef names the Composition of a composite that has neither a reference nor a selector.
	DefaultCompositionRef *NameReference `json:"defaultCompositionRef,omitempty"`

	// EnforcedCompositionRef names the Composition of every composite, whatever it asks for.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="Value is immutable"
	EnforcedCompositionRef *NameReference `json:"enforcedCompositionRef,omitempty"`

	// DefaultCompositionUpdatePolicy is the default of a composite's compositionUpdatePolicy.
	// +kubebuilder:default=Automatic
	DefaultCompositionUpdatePolicy UpdatePolicy `json:"defaultCompositionUpdatePolicy,omitempty"`

	// Versions are the API's versions. Exactly one is referenceable.
	Versions []CompositeResourceDefinitionVersion `json:"versions"`

	// Conversion is copied to both CRDs. Omitted, versions differ only in their apiVersion.
	Conversion *extv1.CustomResourceConversion `json:"conversion,omitempty"`

	// Metadata is added to both CRDs.
	Metadata *DefinitionMetadata `json:"metadata,omitempty"`
}

// Scope says where composites live.
//
// +kubebuilder:validation:Enum=LegacyCluster;Namespaced;Cluster
type Scope string

// The scopes. Only LegacyCluster, a cluster-scoped composite that may have a claim, is served.
const (
	ScopeLegacyCluster Scope = "LegacyCluster"
	ScopeNamespaced    Scope = "Namespaced"
	ScopeCluster       Scope = "Cluster"
)

// CompositeDeletePolicy says whether a deleted claim waits for its composed resources.
//
// +kubebuilder:validation:Enum=Background;Foreground
type CompositeDeletePolicy string

// The delete policies.
const (
	CompositeDeleteBackground CompositeDeletePolicy = "Background"
	CompositeDeleteForeground CompositeDeletePolicy = "Foreground"
)

// UpdatePolicy says whether a composite follows its Composition's newest revision.
//
// +kubebuilder:validation:Enum=Automatic;Manual
type UpdatePolicy string

// The update policies.
const (
	UpdateAutomatic UpdatePolicy = "Automatic"
	UpdateManual    UpdatePolicy = "Manual"
)

// A NameReference names a resource whose kind is implied.
type NameReference struct {
	Name string `json:"name"`
}

// DefinitionMetadata holds labels and annotations for the generated CRDs.
type DefinitionMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// CompositeResourceDefinitionVersion is one version of the API.
type CompositeResourceDefinitionVersion struct {
	// Name is the version, such as v1alpha1.
	Name string `json:"name"`
	// Referenceable marks the version that is stored and that Compositions are written for.
	Referenceable bool `json:"referenceable"`
	// Served says whether clients may use this version.
	Served bool `json:"served"`
	// Deprecated makes the API server warn clients of this version.
	Deprecated *bool `json:"deprecated,omitempty"`
	// DeprecationWarning replaces the default warning.
	// +kubebuilder:validation:MaxLength=256
	DeprecationWarning *string `json:"deprecationWarning,omitempty"`
	// Schema describes the author's fields. Axle adds its own.
	Schema *CompositeResourceValidation `json:"schema,omitempty"`
	// AdditionalPrinterColumns are shown by kubectl get, before the standard ones.
	AdditionalPrinterColumns []extv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns,omitempty"`
}

// CompositeResourceValidation holds a version's schema.
type CompositeResourceValidation struct {
	// OpenAPIV3Schema is written as in a CRD.
	// +kubebuilder:pruning:PreserveUnknownFields
	OpenAPIV3Schema runtime.RawExtension `json:"openAPIV3Schema,omitempty"`
}

// CompositeResourceDefinitionStatus says whether the API is served.
type CompositeResourceDefinitionStatus struct {
	// Conditions are Established, for the composite, and Offered, for the claim.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Controllers names the types that are being reconciled.
	Controllers ControllerStatus `json:"controllers,omitempty,omitzero"`
}

// ControllerStatus names the types whose controllers run.
type ControllerStatus struct {
	CompositeResourceTypeRef      TypeReference `json:"compositeResourceType,omitempty,omitzero"`
	CompositeResourceClaimTypeRef TypeReference `json:"compositeResourceClaimType,omitempty,omitzero"`
}

// A TypeReference names a kind at one version.
type TypeReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// GroupVersionKind parses the reference.
func (t TypeReference) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

// CompositeGVK is the composite's kind at the referenceable version.
func (d *CompositeResourceDefinition) CompositeGVK() schema.GroupVersionKind {
	gvk := schema.GroupVersionKind{Group: d.Spec.Group, Kind: d.Spec.Names.Kind}
	for _, v := range d.Spec.Versions {
		if v.Referenceable {
			gvk.Version = v.Name
		}
	}
	return gvk
}

// OffersClaim reports whether the XRD defines a claim.
func (d *CompositeResourceDefinition) OffersClaim() bool { return d.Spec.ClaimNames != nil }

// ClaimGVK is the claim's kind at the referenceable version, or empty if no claim is offered.
func (d *CompositeResourceDefinition) ClaimGVK() schema.GroupVersionKind {
	if !d.OffersClaim() {
		return schema.GroupVersionKind{}
	}
	return d.CompositeGVK().GroupVersion().WithKind(d.Spec.ClaimNames.Kind)
}
