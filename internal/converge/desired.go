package converge

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Target identifies a resource on the engine's cluster. The version is how to reach it, not part of
// its identity.
type Target struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Removal is the most that may be done to a resource that its holder no longer asks for. The engine adds
// what only the cluster knows, and package deletion decides. It takes any other value for Release.
type Removal string

const (
	// Delete is for a resource that a person deleted by name: its data goes too.
	Delete Removal = "Delete"
	// Prune is for one that nobody did, and retains it if it holds data.
	Prune Removal = "Prune"
	// Release leaves the resource and its content, and makes it free for another holder to adopt.
	Release Removal = "Release"
)

// Overrides are what a holder says of a resource, in place of what the resource shows.
type Overrides struct {
	// Own makes a resource that the holder adopted count as one that it made.
	Own bool `json:"own,omitempty"`
	// HoldsData overrides the judgement of the resource's kind, as in deletion.DataIn.
	HoldsData string `json:"holdsData,omitempty"`
	// Propagation says what deleting the resource does to those that it owns. Empty means Background.
	Propagation metav1.DeletionPropagation `json:"propagation,omitempty"`
}

// Retired is a resource that a holder has left behind.
type Retired struct {
	Target
	Removal Removal `json:"removal"`
	// Successor is the resource that has taken its place on another spoke. Two spokes may be one
	// cluster, and the Retired is then that very resource, which stays.
	Successor types.UID `json:"successor,omitempty"`
	// Wanted is true if another holder wants the resource, which it may not have written yet.
	Wanted bool `json:"wanted,omitempty"`
	// Overrides are those that the holder had when it last asked for the resource.
	Overrides
	// Observed is true if the holder only observes the resource, as under ObserveDelete.
	Observed bool `json:"observed,omitempty"`
	// Retained asks for a resource that some holder has retained. One that is no longer so is not touched.
	Retained bool `json:"retained,omitempty"`
}

// Detail asks for one field of a resource on the cluster, for a connection secret.
type Detail struct {
	Target
	FieldPath string `json:"fieldPath"`
	Key       string `json:"key"`
}

// Desired is all that one holder asks of one cluster.
type Desired struct {
	// Name identifies the holder, and its field manager derives from it. To the engine it is opaque, but it
	// must be unique among all holders of the cluster, whatever their kind and namespace, and have no white
	// space or tilde. An Object, which is cluster-scoped, goes by its name.
	Name string `json:"name"`
	// Revision changes whenever any other field does. Reports repeat it.
	Revision string `json:"revision"`

	// Manifest is the resource as JSON, named and with references resolved. It is empty when the
	// holder wants nothing on this cluster any more, and only Retired is left to do.
	Manifest json.RawMessage `json:"manifest,omitempty"`
	// Create and Update are the writes that the management policies allow.
	Create bool `json:"create,omitempty"`
	Update bool `json:"update,omitempty"`
	// Recreate allows deleting the resource to change an immutable field.
	Recreate bool `json:"recreate,omitempty"`
	// Retired resources are removed once the manifest, if there is one, has been applied. One that
	// turns out to be the manifest's own resource counts as removed and is not touched.
	Retired []Retired `json:"retired,omitempty"`

	// Hubs are the IDs of the hub that asks. The first marks the resource.
	Hubs []string `json:"hubs,omitempty"`
	// ClaimNamespace is the namespace, on the hub, of the holder's claim. It marks the resource, which the
	// holders of other namespaces then neither write nor remove. It is empty for a holder that is not fenced.
	ClaimNamespace string `json:"claimNamespace,omitempty"`
	// Inherited says that provider-kubernetes has seen the resource, so it is read before it is written.
	Inherited bool `json:"inherited,omitempty"`
	// Reclaim takes the resource from another hub.
	Reclaim bool `json:"reclaim,omitempty"`
	// Replaces names holders that own fields of the resource, and are gone or no longer want it.
	Replaces []string `json:"replaces,omitempty"`
	// Overrides bear on whether the resource may be recreated.
	Overrides

	// ReportOnly leaves drift in place.
	ReportOnly bool `json:"reportOnly,omitempty"`
	// Ignore lists field paths that others may change.
	Ignore []string `json:"ignore,omitempty"`
	// HealthRule is a CEL expression over `object` that replaces the judgement by kind and kstatus.
	HealthRule string `json:"healthRule,omitempty"`
	// ReadyRule is a CEL expression over `object` whose value is reported as Report.RuleReady.
	ReadyRule string `json:"readyRule,omitempty"`
	// Finished repeats an earlier Report.Finished, so that a Job removed since does not run again.
	Finished string `json:"finished,omitempty"`
	// Delivered repeats an earlier Report.Delivered, so that a resource deleted since is not taken
	// for one that was never created.
	Delivered string `json:"delivered,omitempty"`

	// Sensitive lists the manifest's field paths whose values came from a Secret. Like the data of a
	// Secret manifest, they appear in no part of a report but Report.Unredacted and Report.Details.
	Sensitive []string `json:"sensitive,omitempty"`
	// Withheld says that any value of the manifest may be a secret, in any form. No message then has the
	// cluster's own words. Report.Live is left whole for the renders that read it, and so is Report.Drift:
	// whoever shows them must withhold their values.
	Withheld bool `json:"withheld,omitempty"`
	// Reveal asks for Report.Unredacted.
	Reveal bool `json:"reveal,omitempty"`
	// Details are watched and reported.
	Details []Detail `json:"details,omitempty"`
}
