package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object delivers one Kubernetes resource to one spoke.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="axle.dev/also-served=v1alpha1"
// +kubebuilder:resource:scope=Cluster,categories={crossplane,managed,kubernetes}
// +kubebuilder:printcolumn:name="KIND",type=string,JSONPath=".spec.forProvider.manifest.kind"
// +kubebuilder:printcolumn:name="APIVERSION",type=string,JSONPath=".spec.forProvider.manifest.apiVersion",priority=1
// +kubebuilder:printcolumn:name="METANAME",type=string,JSONPath=".spec.forProvider.manifest.metadata.name",priority=1
// +kubebuilder:printcolumn:name="METANAMESPACE",type=string,JSONPath=".spec.forProvider.manifest.metadata.namespace",priority=1
// +kubebuilder:printcolumn:name="PROVIDERCONFIG",type=string,JSONPath=".spec.providerConfigRef.name"
// +kubebuilder:printcolumn:name="SYNCED",type=string,JSONPath=".status.conditions[?(@.type=='Synced')].status"
// +kubebuilder:printcolumn:name="READY",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="HEALTHY",type=string,JSONPath=".status.conditions[?(@.type=='Healthy')].status"
// +kubebuilder:printcolumn:name="DRIFTED",type=string,JSONPath=".status.conditions[?(@.type=='Drifted')].status"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ObjectSpec `json:"spec"`
	// +optional
	Status ObjectStatus `json:"status,omitzero"`
}

// ObjectList is a list of Objects.
//
// +kubebuilder:object:root=true
type ObjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Object `json:"items"`
}

// ObjectSpec is the superset of what v1alpha1 and v1alpha2 accept.
type ObjectSpec struct {
	// ForProvider holds the resource.
	ForProvider ObjectParameters `json:"forProvider"`
	// ProviderConfigRef names the spoke.
	// +kubebuilder:default={name: default}
	ProviderConfigRef *ConfigReference `json:"providerConfigRef,omitempty"`
	// ProviderRef is accepted and has no effect, as in provider-kubernetes.
	ProviderRef *ConfigReference `json:"providerRef,omitempty"`

	// ManagementPolicies lists what may be done to the resource. Omitted, it allows everything;
	// empty, it pauses the Object. Of this, managementPolicy and the annotation
	// kubernetes.crossplane.io/managementType, the most restrictive wins.
	// +optional
	// +listType=atomic
	ManagementPolicies []ManagementAction `json:"managementPolicies,omitzero"`
	// ManagementPolicy is how v1alpha1 spells managementPolicies.
	// +kubebuilder:validation:Enum=Default;ObserveCreateUpdate;ObserveDelete;Observe
	ManagementPolicy string `json:"managementPolicy,omitempty"`
	// DeletionPolicy Orphan leaves the resource when the Object is deleted or names another.
	// +kubebuilder:validation:Enum=Orphan;Delete
	// +kubebuilder:default=Delete
	DeletionPolicy string `json:"deletionPolicy,omitempty"`
	// UpdatePolicy Recreate deletes the resource and makes it anew when an immutable field changes.
	// Omitted, such a change stalls.
	// +kubebuilder:validation:Enum=InPlace;Recreate
	UpdatePolicy string `json:"updatePolicy,omitempty"`

	// References are resources on the hub that must exist first, and that values are copied from.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	References []Reference `json:"references,omitempty"`

	// Readiness decides the condition Ready.
	Readiness *Readiness `json:"readiness,omitempty"`
	// Health decides the condition Healthy. Omitted, the resource's status does.
	Health *Health `json:"health,omitempty"`
	// Drift says what happens when the resource is changed on the spoke. Omitted, it is repaired.
	Drift *DriftOptions `json:"drift,omitempty"`
	// Watch is accepted and has no effect: every resource is watched.
	Watch bool `json:"watch,omitempty"`

	// SecretValues Mirror shows a Secret's values in status.atProvider, for a Composition that
	// patches from them. Omitted, they are redacted.
	// +kubebuilder:validation:Enum=Redact;Mirror
	SecretValues string `json:"secretValues,omitempty"`
	// ConnectionDetails are fields of resources on the spoke, for the connection secret.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	ConnectionDetails []ConnectionDetail `json:"connectionDetails,omitempty"`
	// WriteConnectionSecretToRef names the Secret on the hub that receives the connection details.
	WriteConnectionSecretToRef *SecretReference `json:"writeConnectionSecretToRef,omitempty"`
	// PublishConnectionDetailsTo is accepted and has no effect: there are no external secret stores.
	// +kubebuilder:pruning:PreserveUnknownFields
	PublishConnectionDetailsTo *runtime.RawExtension `json:"publishConnectionDetailsTo,omitempty"`
}

// ManagementAction is one thing that may be done to a resource.
//
// +kubebuilder:validation:Enum=Observe;Create;Update;Delete;LateInitialize;*
type ManagementAction string

// ObjectParameters hold the resource that an Object delivers.
type ObjectParameters struct {
	// Manifest is the resource. Without a name it takes the Object's.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Manifest runtime.RawExtension `json:"manifest"`
	// DeletionPropagationPolicy says what deleting the resource does to those that it owns on the spoke, such
	// as a Job's pods. Omitted, it is Background.
	// +kubebuilder:validation:Enum=Orphan;Background;Foreground
	DeletionPropagationPolicy metav1.DeletionPropagation `json:"deletionPropagationPolicy,omitempty"`
}

// ConfigReference names a ProviderConfig.
type ConfigReference struct {
	Name string `json:"name"`
	// Policy is accepted and has no effect.
	// +kubebuilder:pruning:PreserveUnknownFields
	Policy *runtime.RawExtension `json:"policy,omitempty"`
}

// SecretReference names a Secret on the hub.
type SecretReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// ReadinessPolicy is a way to decide the condition Ready.
//
// +kubebuilder:validation:Enum=SuccessfulCreate;DeriveFromObject;AllTrue;DeriveFromCelQuery
type ReadinessPolicy string

// Readiness policies.
const (
	SuccessfulCreate   ReadinessPolicy = "SuccessfulCreate"
	DeriveFromObject   ReadinessPolicy = "DeriveFromObject"
	AllTrue            ReadinessPolicy = "AllTrue"
	DeriveFromCelQuery ReadinessPolicy = "DeriveFromCelQuery"
)

// Readiness decides the condition Ready.
//
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || self.policy != 'DeriveFromCelQuery' || (has(self.celQuery) && size(self.celQuery) > 0)",message="celQuery must be set if policy is DeriveFromCelQuery"
type Readiness struct {
	// Policy is SuccessfulCreate (the resource exists and is up to date), DeriveFromObject (its Ready
	// condition is true), AllTrue (it has conditions, all true) or DeriveFromCelQuery.
	// +kubebuilder:default=SuccessfulCreate
	Policy ReadinessPolicy `json:"policy,omitempty"`
	// CelQuery is a CEL expression over `object`, the resource on the spoke.
	// +kubebuilder:validation:MaxLength=8192
	CelQuery string `json:"celQuery,omitempty"`
}

// Health decides the condition Healthy.
type Health struct {
	// CelQuery is a CEL expression over `object`, the resource on the spoke. True means healthy.
	// +kubebuilder:validation:MaxLength=8192
	CelQuery string `json:"celQuery"`
}

// DriftOptions say what happens when a resource is changed on its spoke.
type DriftOptions struct {
	// Policy Report shows drift and leaves it. Omitted, it is repaired.
	// +kubebuilder:validation:Enum=Repair;Report
	Policy string `json:"policy,omitempty"`
	// Ignore lists field paths of the manifest that others may change.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	Ignore []string `json:"ignore,omitempty"`
}

// ConnectionDetail is one field of a resource on the spoke.
type ConnectionDetail struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// UID is accepted and has no effect.
	UID string `json:"uid,omitempty"`
	// ResourceVersion is accepted and has no effect.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// FieldPath is the field. A Secret's data is decoded.
	FieldPath string `json:"fieldPath,omitempty"`
	// ToConnectionSecretKey is the value's key in the connection secret.
	ToConnectionSecretKey string `json:"toConnectionSecretKey,omitempty"`
}

// ObjectStatus is what is known of the resource on the spoke.
type ObjectStatus struct {
	// ObservedGeneration is the generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Synced, Ready, Healthy and Drifted.
	// +listType=atomic
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// AtProvider mirrors the resource.
	AtProvider *ObjectObservation `json:"atProvider,omitempty"`
	// Drift is the last drift that was seen. It stays after the repair.
	// +listType=atomic
	Drift []Drift `json:"drift,omitempty"`
	// UnknownFields are the manifest's fields that were left out, because the spoke's schema lacks them.
	// +listType=atomic
	UnknownFields []string `json:"unknownFields,omitempty"`
}

// ObjectObservation mirrors a resource.
type ObjectObservation struct {
	// Manifest is the resource as it is on the spoke, without managed fields and secret values.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	// +optional
	Manifest runtime.RawExtension `json:"manifest,omitzero"`
	// Omitted names the largest fields of the resource that Manifest lacks, because they would make the
	// Object too large to store. Of `metadata` the name, namespace, UID and version always stay.
	// +listType=atomic
	Omitted []string `json:"omitted,omitempty"`
}

// Drift is one field that differed from the manifest.
type Drift struct {
	// Path is the field, or "." for a deleted resource.
	Path string `json:"path"`
	// Wanted is the manifest's value.
	Wanted string `json:"wanted,omitempty"`
	// Found is the spoke's value.
	Found string `json:"found,omitempty"`
	// Manager is the field manager that made the change, if it is known.
	Manager string `json:"manager,omitempty"`
	// Time is when it happened.
	Time metav1.Time `json:"time"`
}

// Spoke returns the name of the Object's ProviderConfig.
func (s *ObjectSpec) Spoke() string {
	if s.ProviderConfigRef == nil || s.ProviderConfigRef.Name == "" {
		return "default"
	}
	return s.ProviderConfigRef.Name
}
