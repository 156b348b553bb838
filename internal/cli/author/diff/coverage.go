package diff

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/axle-hub/axle/internal/content/manifest"
)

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
