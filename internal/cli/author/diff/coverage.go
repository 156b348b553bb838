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

// checkCoverage fails if "no changes" would be said of what was not looked at. A folder that one side has is a change.
func checkCoverage(before, after *prediction, opts Options) (warnings []string, _ error) {
	units := slices.Concat(after.folders, before.folders)
	if len(units) == 0 {
		return nil, fmt.Errorf("%w: the repository has no Source and no folder %s/NAME: %s", ErrNothingCompared, conventionalFolder, nameFolders)
	}
	var dirs []string
	for _, u := range units {
		if slices.Contains(dirs, u.dir) {
			continue
		}
		dirs = append(dirs, u.dir)
		inEither := func(has func(sourceFolder) bool) bool {
			return slices.ContainsFunc(units, func(other sourceFolder) bool { return other.dir == u.dir && has(other) })
		}
		var fault string
		switch {
		case !inEither(func(u sourceFolder) bool { return !u.missing }):
			fault = "does not exist"
		case !inEither(func(u sourceFolder) bool { return u.failed || len(u.docs) > 0 }):
			fault = "has no resources"
		default:
			continue
		}
		if len(opts.Folders) > 0 {
			return nil, fmt.Errorf("%w for %s: the folder %s %s, before or after the change: %s", ErrNothingCompared, u.source.Name, u.dir, fault, nameFolders)
		}
		// A Source may be that of another repository, or be written ahead of its folder.
		warnings = append(warnings, fmt.Sprintf("%s for %s: the folder %s %s, before or after the change", ErrNothingCompared, u.source.Name, u.dir, fault))
	}
	shows := func(d manifest.Document) bool { return !isDefinition(d.Unstructured) }
	if !slices.ContainsFunc(units, func(u sourceFolder) bool { return u.failed || slices.ContainsFunc(u.docs, shows) }) {
		return nil, fmt.Errorf("%w: there is no claim or other resource to deliver in %s: %s", ErrNothingCompared, strings.Join(dirs, ", "), nameFolders)
	}
	return warnings, nil
}
