// Package diff predicts, with no cluster, what a change to a repository does to each environment.
//
// Start at Compare. It works in three steps:
//
//  1. Predict each state. load.go builds the folders as Sources do, and predict.go and claim.go render
//     each resource in them, an "origin", to the resources that it delivers.
//  2. Compare the two predictions, and decide the fate of what goes (compare.go).
//  3. Hide secret values (redact.go). A template can encode a value, so searching for it is not enough.
//     trace.go renders again with scrambled inputs to find those that feed a Secret, and every output
//     that changes with them is hidden.
package diff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// Options say where a repository's environments are. The zero value finds them.
type Options struct {
	// Folders maps environments to their folders, in place of the repository's Sources.
	Folders map[string]string
	// Remotes are the repository's own names, as gitrepo.Identify gives them. If a Source names one,
	// the Sources of other repositories are left out.
	Remotes []string
	// Hub, if set, is asked what is retained, who made each resource, and who else wants it.
	Hub *hubclient.Client
	// Capabilities, if set, gives what charts see in place of Helm's defaults.
	Capabilities func() (capabilities.Capabilities, error)
}

// Compare predicts what moving from one state of a repository to another does. An error in the later
// state fails the comparison. One in the earlier state is a warning, since the change may be its fix.
func Compare(ctx context.Context, from, to fs.FS, opts Options) (*Report, error) {
	before, err := predict(ctx, from, opts, nil)
	if err != nil {
		return nil, err
	}
	after, err := predict(ctx, to, opts, before)
	if err != nil {
		return nil, err
	}
	redactor := newRedactor(before, after)
	if len(after.errs) > 0 {
		return nil, redactor.redactError(after.errs[0])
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
	if err := redactor.redactChanges(ctx, c.changes); err != nil {
		return nil, err
	}

	report := &Report{Environments: groupByEnvironment(c.changes, before, after), Warnings: uncovered}
	for _, err := range before.errs {
		report.Warnings = append(report.Warnings, "before the change: "+redactor.redactError(err).Error())
	}
	return report, nil
}

// groupByEnvironment also lists the environments without changes, and drops the unredacted manifests.
func groupByEnvironment(all []Change, before, after *prediction) []Environment {
	changes := map[string][]Change{}
	for _, side := range []*prediction{before, after} {
		for name := range side.environmentNames {
			changes[name] = []Change{}
		}
	}
	for _, change := range all {
		change.before, change.after = nil, nil
		changes[change.environment] = append(changes[change.environment], change)
	}
	environments := []Environment{}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		environments = append(environments, Environment{name, changes[name]})
	}
	return environments
}

// ErrNothingCompared is wrapped by the error for a comparison that could not have shown any change.
var ErrNothingCompared = errors.New("nothing was compared")

const nameFolders = "name each environment's folder, from the top of the repository, with --environment NAME=FOLDER"

// checkCoverage fails if there is nothing to compare, so that a wrong path does not read as "no changes".
// A folder that exists on one side only is a change.
func checkCoverage(before, after *prediction, opts Options) (warnings []string, _ error) {
	folders := slices.Concat(after.folders, before.folders)
	if len(folders) == 0 {
		return nil, fmt.Errorf("%w: the repository has no Source and no folder %s/NAME: %s", ErrNothingCompared, conventionalFolder, nameFolders)
	}
	var dirs []string
	for _, f := range folders {
		if slices.Contains(dirs, f.dir) {
			continue
		}
		dirs = append(dirs, f.dir)
		inEither := func(has func(sourceFolder) bool) bool {
			return slices.ContainsFunc(folders, func(other sourceFolder) bool { return other.dir == f.dir && has(other) })
		}
		var problem string
		switch {
		case !inEither(func(f sourceFolder) bool { return !f.missing }):
			problem = "does not exist"
		case !inEither(func(f sourceFolder) bool { return f.failed || len(f.docs) > 0 }):
			problem = "has no resources"
		default:
			continue
		}
		if len(opts.Folders) > 0 {
			return nil, fmt.Errorf("%w for %s: the folder %s %s, before or after the change: %s", ErrNothingCompared, f.source.Name, f.dir, problem, nameFolders)
		}
		// A Source may be that of another repository, or be written ahead of its folder.
		warnings = append(warnings, fmt.Sprintf("%s for %s: the folder %s %s, before or after the change", ErrNothingCompared, f.source.Name, f.dir, problem))
	}
	shows := func(d manifest.Document) bool { return !isDefinition(d.Unstructured) }
	if !slices.ContainsFunc(folders, func(f sourceFolder) bool { return f.failed || slices.ContainsFunc(f.docs, shows) }) {
		return nil, fmt.Errorf("%w: there is no claim or other resource to deliver in %s: %s", ErrNothingCompared, strings.Join(dirs, ", "), nameFolders)
	}
	return warnings, nil
}
