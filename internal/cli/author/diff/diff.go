package diff

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/content/capabilities"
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

	replay *replay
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
	redactor := newRedactor(before, after, opts)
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
