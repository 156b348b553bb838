package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/keys"
)

// Annotations that steer a Source.
const (
	// AnnotationSyncRequested, on a Source, makes it look at git now whenever the value changes.
	AnnotationSyncRequested = "fleet.axle.dev/sync-requested"
	// AnnotationConfirmed, on a Source, holds the ID of the PendingPrune that may go ahead.
	AnnotationConfirmed = keys.StatePrefix + "confirmed"
	// AnnotationSource, on a resource, names the Source that applied it.
	AnnotationSource = keys.StatePrefix + "source"
	// AnnotationPrune, on a resource and with the value Disabled, keeps any Source from deleting it.
	AnnotationPrune = "fleet.axle.dev/prune"
)

// Reasons of a Source's Synced condition, beside ReconcileSuccess and ReconcileError.
const (
	ReasonFetchFailed          = "FetchFailed"
	ReasonAccessDenied         = "AccessDenied"
	ReasonBuildFailed          = "BuildFailed"
	ReasonFolderMissing        = "FolderMissing"
	ReasonOutsideEnvironment   = "OutsideEnvironment"
	ReasonApplyFailed          = "ApplyFailed"
	ReasonWaitingForKind       = "WaitingForKind"
	ReasonHeldByAnotherSource  = "HeldByAnotherSource"
	ReasonConfirmationRequired = "ConfirmationRequired"
	ReasonPruning              = "Pruning"
	ReasonSuspended            = "Suspended"
)

// A Source keeps the hub in step with one folder of a git repository.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=axle
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Environment",type=string,JSONPath=".spec.environment"
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=".status.conditions[?(@.type=='Synced')].status"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Resources",type=integer,JSONPath=".status.resources.total"
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=".status.conditions[?(@.type=='Synced')].message"
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=".status.commit",priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Source struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SourceSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status SourceStatus `json:"status,omitzero"`
}

// SourceSpec says which folder to apply, and what it may do.
// +kubebuilder:validation:XValidation:rule="!has(self.namespaces) || (has(self.environment) && size(self.environment) > 0)",message="namespaces narrows a Source that has an environment"
type SourceSpec struct {
	// Git is the repository.
	Git GitRepository `json:"git"`

	// Path is the folder, from the top of the repository. It holds plain YAML or JSON, a
	// kustomization or a Helm chart. Omitted, it is the top.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')",message="must be a path inside the repository, without '..' or a leading '/'"
	// +optional
	Path string `json:"path,omitempty"`

	// Helm applies where the folder is a chart.
	// +optional
	Helm *SourceHelm `json:"helm,omitempty"`

	// Environment confines the Source to claims, SealedSecrets and ConfigMaps in that Environment's
	// namespaces. Omitted, the Source may apply whatever the hub may.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Environment string `json:"environment,omitempty"`

	// Namespaces narrows a Source with an Environment to some of that Environment's namespaces. Omitted,
	// it may write in all of them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// Namespace is for resources that name none, and is a chart's .Release.Namespace. Omitted, it is the
	// first of namespaces, or else the Environment's first, or "default" for a Source without an Environment.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Prune deletes a resource from the hub once it has left the folder, and the claims, composites and
	// Objects that the commit changed are Healthy. One that was there before a Source applied it is left,
	// and one that holds data is retained. Omitted, it stays.
	// +optional
	Prune bool `json:"prune,omitempty"`

	// DeletionPolicy says what deleting the Source does to its resources. Omitted, it is Orphan.
	// +optional
	DeletionPolicy SourceDeletionPolicy `json:"deletionPolicy,omitempty"`

	// Interval is the time between two looks at the repository.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s"
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`

	// Suspend stops polling, applying and pruning.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// Webhook lets a git server's push notifications wake the Source. Omitted, they are refused.
	// +optional
	Webhook *SourceWebhook `json:"webhook,omitempty"`
}

// SourceDeletionPolicy says what becomes of a deleted Source's resources.
// +kubebuilder:validation:Enum=Orphan;Delete
type SourceDeletionPolicy string

// The deletion policies.
const (
	SourceOrphan SourceDeletionPolicy = "Orphan"
	SourceDelete SourceDeletionPolicy = "Delete"
)

// GitRepository is a repository and a place in its history.
// +kubebuilder:validation:XValidation:rule="!(self.url.startsWith('http://') && has(self.secretRef))",message="credentials are never sent over plain HTTP"
type GitRepository struct {
	// URL is https://HOST/PATH, http://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^((https?|ssh)://[^/]|[A-Za-z0-9_.-]+@[^/:]+:)')",message="must be https://, http://, ssh:// or USER@HOST:PATH"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[a-z]+://[^/]*:[^/]*@')",message="must not hold a password: use secretRef"
	URL string `json:"url"`

	// Ref is a branch, a tag, a full name such as refs/tags/v1, or a commit's 40 digits. Omitted, it
	// is the repository's default branch.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Ref string `json:"ref,omitempty"`

	// SecretRef names the credentials. HTTPS reads username and password, or bearerToken, or githubAppID,
	// githubAppInstallationID, githubAppPrivateKey and githubAppBaseURL; and ca.crt. SSH reads identity, known_hosts and, for a locked key, password.
	// +optional
	SecretRef *SourceSecretRef `json:"secretRef,omitempty"`
}

// SourceSecretRef names a Secret on the hub.
type SourceSecretRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Namespace is the Secret's namespace. Omitted, it is the hub's own.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// SourceHelm is the input to a chart.
type SourceHelm struct {
	// ReleaseName is .Release.Name. Omitted, it is the Source's name.
	// +kubebuilder:validation:MaxLength=53
	// +optional
	ReleaseName string `json:"releaseName,omitempty"`
	// ValuesFiles are merged over the chart's values.yaml, in order. Paths start at the chart.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=1024
	// +listType=atomic
	// +optional
	ValuesFiles []string `json:"valuesFiles,omitempty"`
	// Values are merged last.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// SourceWebhook is how push notifications prove who sent them.
type SourceWebhook struct {
	// SecretRef names a Secret whose key "token" is the webhook's secret on the git server.
	SecretRef SourceSecretRef `json:"secretRef"`
}

// SourceStatus is what a Source last did.
type SourceStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Commit is the last commit that was applied and pruned in full.
	// +optional
	Commit string `json:"commit,omitempty"`
	// FetchedCommit is the commit that the ref last pointed to.
	// +optional
	FetchedCommit string `json:"fetchedCommit,omitempty"`
	// ObservedSyncRequest is the last value of the sync-requested annotation that was acted on.
	// +optional
	ObservedSyncRequest string `json:"observedSyncRequest,omitempty"`
	// Resources counts the folder's resources.
	// +optional
	Resources SourceResources `json:"resources,omitzero"`
	// PendingPrune is set while deletions wait for `axle source confirm`.
	// +optional
	PendingPrune *PendingPrune `json:"pendingPrune,omitempty"`
	// Conditions are Synced (the hub holds what the folder says) and Ready (Synced, and every
	// resource is ready).
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SourceResources counts a Source's resources by state.
type SourceResources struct {
	// Total is how many the folder holds.
	Total int32 `json:"total"`
	// Applied is how many of them are on the hub as the folder has them.
	Applied int32 `json:"applied"`
	// Ready is how many of those are ready.
	Ready int32 `json:"ready"`
}

// PendingPrune describes deletions that wait for a person.
type PendingPrune struct {
	// ID stands for the commit and the folder, so that a confirmation covers nothing else.
	ID string `json:"id"`
	// Count is how many resources would be deleted.
	Count int32 `json:"count"`
	// Resources names the first 50 of them.
	// +listType=atomic
	// +optional
	Resources []string `json:"resources,omitempty"`
}

// SourceList is a list of Sources.
//
// +kubebuilder:object:root=true
type SourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Source `json:"items"`
}

func init() { register(&Source{}, &SourceList{}) }
