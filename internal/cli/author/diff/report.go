package diff

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/content/folder"
)

// Report is what differs between two states of a repository.
type Report struct {
	// Environments lists every environment, with or without changes, by name.
	Environments []Environment `json:"environments"`
	// Warnings say where the earlier state could not be worked out, and which folders gave nothing to compare.
	Warnings []string `json:"warnings,omitempty"`
}

// Environment is one environment's changes. The one with no name has what belongs to none.
type Environment struct {
	Name    string   `json:"name"`
	Changes []Change `json:"changes"`
}

// An Action is what happens to a resource.
type Action string

// The actions. HandedOver, Left, Retained and Deleted are the fates of a resource that is let go.
const (
	Added   Action = "Added"
	Changed Action = "Changed"
	Deleted Action = "Deleted"
	// Unknown means that the input has changed, and only the hub can tell the result.
	Unknown Action = "Unknown"
	// HandedOver means that nothing but the holder changes.
	HandedOver Action = "HandedOver"
	Left       Action = "Left"
	Retained   Action = "Retained"
	// TakenBack means that a retained resource is wanted again.
	TakenBack Action = "TakenBack"
	// Held means that a composite's render turns empty, and waits for a confirmation.
	Held Action = "Held"
)

// A Change is one resource that differs.
type Change struct {
	Action Action `json:"action"`
	// Spoke is empty for a resource on the hub.
	Spoke     string `json:"spoke,omitempty"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Origin is the claim or other resource in the repository that it comes from.
	Origin string `json:"origin"`
	// Live says in what ways the result depends on the state of the hub or the spokes.
	Live []string `json:"live,omitempty"`
	// Outcome is set if the resource's holder lets it go, also if another changes it at once.
	fate.Outcome `json:",inline"`
	// AwaitsConfirmation is true if that happens only once an empty render is confirmed.
	AwaitsConfirmation bool `json:"awaitsConfirmation,omitempty"`
	// Confirm is the command that lets a Held render go ahead.
	Confirm string `json:"confirm,omitempty"`
	// Record names the RetainedResource of a resource that is TakenBack.
	Record string `json:"record,omitempty"`
	// Before and After are the manifests, with secret values hidden.
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`

	environment string
	// before and after have the manifests as they are.
	before, after *delivery
}

// Differs reports whether anything changes.
func (r *Report) Differs() bool {
	return slices.ContainsFunc(r.Environments, func(e Environment) bool { return len(e.Changes) > 0 })
}

func (c Change) compare(other Change) int {
	return cmp.Or(cmp.Compare(c.Spoke, other.Spoke), c.id().Compare(other.id()))
}

func (c Change) id() folder.ID {
	return folder.ID{GroupKind: schema.GroupKind{Group: c.Group, Kind: c.Kind}, Namespace: c.Namespace, Name: c.Name}
}
