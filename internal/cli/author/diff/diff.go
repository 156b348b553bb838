// Package diff predicts, with no cluster, what a change to a repository does to each environment.
// It builds folders as Sources do, and renders claims with the hub's own code.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/cli/forecast"
	hublookup "github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/folder"
)

// Options say where a repository's environments are. The zero value finds them.
type Options struct {
	// Folders maps environments to their folders, in place of the repository's Sources.
	Folders map[string]string
	// Remotes are the repository's own names, as gitrepo.Identify gives them. If a Source names one,
	// the Sources of other repositories are left out.
	Remotes []string
	// Hub, if set, is asked what is retained, who made each resource, and who else wants it.
	Hub *hublookup.Client
	// Capabilities, if set, gives what charts see in place of Helm's defaults.
	Capabilities func() (capabilities.Capabilities, error)

	replay *replay
}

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
	forecast.Outcome `json:",inline"`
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

// Compare predicts what moving from one state of a repository to another does. A fault in the later
// state is an error. One in the earlier state is a warning, since the change may be its mend.
func Compare(ctx context.Context, from, to fs.FS, opts Options) (*Report, error) {
	before, err := predict(ctx, from, opts, nil)
	if err != nil {
		return nil, err
	}
	after, err := predict(ctx, to, opts, before)
	if err != nil {
		return nil, err
	}
	hidden := newRedactor(before, after, opts)
	if len(after.errs) > 0 {
		return nil, hidden.redactError(after.errs[0])
	}

	uncovered, err := checkCoverage(before, after, opts)
	if err != nil {
		return nil, err
	}

	c := &comparison{before: before, after: after}
	if opts.Hub != nil {
		if c.live, err = readHub(ctx, *opts.Hub, before, after); err != nil {
			return nil, fmt.Errorf("read the hub: %w", err)
		}
	}
	c.findEmptyRenders()
	c.compareUnknown()
	c.compareResources()
	c.decideFates()
	slices.SortStableFunc(c.changes, Change.compare)
	if err := hidden.redactChanges(ctx, c.changes); err != nil {
		return nil, err
	}

	changes := map[string][]Change{}
	for _, side := range []*prediction{before, after} {
		for name := range side.environmentNames {
			changes[name] = []Change{}
		}
	}
	for _, change := range c.changes {
		change.before, change.after = nil, nil
		changes[change.environment] = append(changes[change.environment], change)
	}

	report := &Report{Environments: []Environment{}, Warnings: uncovered}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		report.Environments = append(report.Environments, Environment{name, changes[name]})
	}
	for _, fault := range before.errs {
		report.Warnings = append(report.Warnings, "before the change: "+hidden.redactError(fault).Error())
	}
	return report, nil
}

func (c Change) compare(other Change) int {
	return cmp.Or(cmp.Compare(c.Spoke, other.Spoke), c.id().Compare(other.id()))
}

func (c Change) id() folder.ID {
	return folder.ID{GroupKind: schema.GroupKind{Group: c.Group, Kind: c.Kind}, Namespace: c.Namespace, Name: c.Name}
}
