// Package redact decides what may be shown of a secret value, and of whatever was made from one.
//
// A value that was copied as it is can be looked for, which Secrets does. One that a template has
// worked on cannot. There a Tracer finds out what depends on it, and Withhold and Error leave out
// everything that is not known to be safe.
package redact

import (
	"github.com/axle-hub/axle/apis/field"
)

// Placeholder stands where a secret value was.
const Placeholder = "(redacted)"

// A value shorter than this occurs inside other words by chance, and is only hidden where it stands alone.
const minSearchLength = 6

// identityFields is what a resource is found and ordered by, and cannot be hidden.
var identityFields = field.Patterns{
	{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "uid"},
	{"metadata", "resourceVersion"}, {"metadata", "creationTimestamp"},
}

// Blank replaces, in place, each value that paths select.
func Blank(resource map[string]any, paths field.Patterns) {
	if len(paths) == 0 {
		return
	}
	field.Rewrite(resource, func(at field.Path, value any) any {
		if paths.Cover(at) && !identityFields.Cover(at) {
			return Placeholder
		}
		return value
	})
}
