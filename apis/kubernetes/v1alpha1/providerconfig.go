package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ProviderConfig is the one record of a spoke. Its labels drive placement.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories={crossplane,provider,kubernetes}
// +kubebuilder:printcolumn:name="SOURCE",type=string,JSONPath=".spec.credentials.source"
// +kubebuilder:printcolumn:name="REACHABLE",type=string,JSONPath=".status.conditions[?(@.type=='Reachable')].status"
// +kubebuilder:printcolumn:name="AGENT",type=string,JSONPath=".status.conditions[?(@.type=='AgentConnected')].status"
// +kubebuilder:printcolumn:name="VERSION",type=string,JSONPath=".status.version"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type ProviderConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ProviderConfigSpec `json:"spec"`
	// +optional
	Status ProviderConfigStatus `json:"status,omitzero"`
}

// ProviderConfigList is a list of ProviderConfigs.
//
// +kubebuilder:object:root=true
type ProviderConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ProviderConfig `json:"items"`
}

// ProviderConfigSpec says how to reach a spoke, and what may be placed on it.
type ProviderConfigSpec struct {
	// Credentials is where the spoke's kubeconfig comes from.
	Credentials Credentials `json:"credentials"`
	// Identity logs in to a cloud's cluster, in place of the kubeconfig's user.
	Identity *Identity `json:"identity,omitempty"`
	// Unschedulable keeps new copies of claims away. Those that are there stay.
	Unschedulable bool `json:"unschedulable,omitempty"`
	// Taints repel the claims that do not tolerate them.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// CredentialsSource is a place that credentials come from.
//
// +kubebuilder:validation:Enum=None;Secret;InjectedIdentity;Environment;Filesystem;Agent
type CredentialsSource string

// Sources of credentials.
const (
	SourceNone             CredentialsSource = "None"
	SourceSecret           CredentialsSource = "Secret"
	SourceInjectedIdentity CredentialsSource = "InjectedIdentity"
	SourceEnvironment      CredentialsSource = "Environment"
	SourceFilesystem       CredentialsSource = "Filesystem"
	SourceAgent            CredentialsSource = "Agent"
)

// Credentials locate a kubeconfig or a cloud credential.
type Credentials struct {
	// Source is Secret, InjectedIdentity for the hub's own cluster, or Agent for pull mode.
	// Environment and Filesystem need the hub's flag --allow-local-credentials.
	Source CredentialsSource `json:"source"`
	// SecretRef goes with the source Secret.
	SecretRef *SecretKeySelector `json:"secretRef,omitempty"`
	// Env goes with the source Environment.
	Env *EnvSelector `json:"env,omitempty"`
	// Fs goes with the source Filesystem.
	Fs *FsSelector `json:"fs,omitempty"`
}

// SecretKeySelector names one value of a Secret on the hub.
type SecretKeySelector struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// EnvSelector names a variable in the hub's environment.
type EnvSelector struct {
	Name string `json:"name"`
}

// FsSelector names a file of the hub.
type FsSelector struct {
	Path string `json:"path"`
}

// Identity is a cloud login.
type Identity struct {
	// Type is AWSWebIdentityCredentials, GoogleApplicationCredentials,
	// AzureServicePrincipalCredentials or AzureWorkloadIdentityCredentials. The condition Reachable
	// refuses any other.
	Type        string `json:"type"`
	Credentials `json:",inline"`
}

// ProviderConfigStatus is what the hub and the agent know of a spoke.
type ProviderConfigStatus struct {
	// Conditions are Reachable, AgentConnected, Identified, which says whether the cluster is the one
	// that the ProviderConfig remembers, and Synced, which says whether the credentials in the spec are
	// the ones in use.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Cluster is the UID of the namespace kube-system in the cluster that last answered. It is absent
	// if that may not be read.
	Cluster string `json:"cluster,omitempty"`
	// Version is the spoke's Kubernetes version.
	Version string `json:"version,omitempty"`
	// Capacity is what the spoke's schedulable nodes have free: allocatable, less the pods' requests.
	// It is absent if nodes or pods may not be listed.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
}

// Pull reports whether the spoke's agent applies, and the hub holds no credential.
func (p *ProviderConfig) Pull() bool { return p.Spec.Credentials.Source == SourceAgent }

// Secrets lists the Secrets that the spoke's credentials come from.
func (p *ProviderConfig) Secrets() []corev1.SecretReference {
	all := []Credentials{p.Spec.Credentials}
	if p.Spec.Identity != nil {
		all = append(all, p.Spec.Identity.Credentials)
	}
	var refs []corev1.SecretReference
	for _, c := range all {
		if c.Source == SourceSecret && c.SecretRef != nil {
			refs = append(refs, corev1.SecretReference{Namespace: c.SecretRef.Namespace, Name: c.SecretRef.Name})
		}
	}
	return refs
}
