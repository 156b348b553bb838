// Package diff predicts, with no cluster, what a change to a repository does to each environment.
// It builds folders as Sources do, and renders claims with the hub's own code.
package diff

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"github.com/axle-hub/axle/internal/folder"
)

// Options say where a repository's environments are. The zero value finds them.
type Options struct {
	// Folders maps environments to their folders, in place of the repository's Sources.
	Folders map[string]string
	// Remotes are the repository's own names, as gitrepo.Identify gives them. If a Source names one,
	// the Sources of other repositories are left out.
	Remotes []string
}

// Report is what differs between two states of a repository.
type Report struct {
	// Environments lists every environment, with or without changes, by name.
	Environments []Environment `json:"environments"`
	// Warnings say where the earlier state could not be worked out.
	Warnings []string `json:"warnings,omitempty"`
}

// Environment is one environment's changes. The one with no name has what belongs to none.
type Environment struct {
	Name    string   `json:"name"`
	Changes []Change `json:"changes"`
}

// An Action is what happens to a resource.
type Action string

// The actions. Unknown means that the input has changed, and only the hub can tell the result.
const (
	Added   Action = "Added"
	Changed Action = "Changed"
	Deleted Action = "Deleted"
	Unknown Action = "Unknown"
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
	// Kept, on a deletion, says why the resource itself stays where it is.
	Kept string `json:"kept,omitempty"`
	// Before and After are the manifests, with secret values hidden.
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`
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
	if len(after.faults) > 0 {
		return nil, after.faults[0]
	}

	hidden := newHider(before, after)
	changes := map[string][]Change{}
	for _, side := range []*prediction{before, after} {
		for name := range side.environmentNames {
			changes[name] = []Change{}
		}
	}
	places := slices.Concat(slices.Collect(maps.Keys(before.delivered)), slices.Collect(maps.Keys(after.delivered)))
	slices.SortFunc(places, place.compare)
	for _, at := range slices.Compact(places) {
		if d, change, differs := changeAt(at, before, after); differs {
			change.Before, change.After = hidden.hide(change.Before, change.After)
			changes[d.environment] = append(changes[d.environment], change)
		}
	}

	report := &Report{Environments: []Environment{}}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		report.Environments = append(report.Environments, Environment{name, changes[name]})
	}
	for _, fault := range before.faults {
		report.Warnings = append(report.Warnings, "before the change: "+fault.Error())
	}
	return report, nil
}

func changeAt(at place, before, after *prediction) (*delivery, Change, bool) {
	old, next := before.delivered[at], after.delivered[at]
	d := cmp.Or(next, old)
	c := Change{Spoke: at.spoke, Group: at.id.Group, Kind: at.id.Kind, Namespace: at.id.Namespace, Name: at.id.Name, Origin: d.origin.String(), Live: d.live}
	switch {
	case old != nil && next != nil && reflect.DeepEqual(old.manifest, next.manifest):
		return nil, c, false
	case d.opaque, old == nil && before.hides(next), next == nil && after.hides(old):
		c.Action = Unknown // an opaque delivery's manifest is input, which may hold secrets
		return d, c, d.opaque
	case old == nil:
		c.Action, c.After = Added, next.manifest
	case next == nil:
		c.Action, c.Before, c.Kept, c.Live = Deleted, old.manifest, old.kept, nil
		if old.unpruned && !after.origins[old.origin] {
			c.Kept = "its Source does not prune"
		}
	default:
		c.Action, c.Before, c.After = Changed, old.manifest, next.manifest
	}
	return d, c, true
}

// A place is where a resource ends up. The spoke is empty for the hub.
type place struct {
	spoke string
	id    folder.ID
	// sharer tells apart several deliveries to one resource.
	sharer string
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.spoke, other.spoke), p.id.Compare(other.id), cmp.Compare(p.sharer, other.sharer))
}
