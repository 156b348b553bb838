// Package redact decides what may be shown of a secret value, and of whatever was made from one.
//
// A value that was copied as it is can be searched for. Secrets (secrets.go) hides such values in messages and
// resources, and Copies (copies.go) also finds them in common encodings.
//
// A value that a template has worked on cannot be searched for. Instead the computation runs again with its secrets
// scrambled (scramble.go), and what differs is secret. Tracer (tracer.go) does this for a render, and HideInDiff
// (diff.go) for a diff. A resource from such a render is withheld: an annotation lists its secret paths (mark.go),
// and none of its values are shown (withhold.go).
//
// Errors show only what is known to be safe. Axle's own errors say so themselves (errors.go). Those of libraries
// and API servers are cut down to known phrases (allowlist.go, phrases.go, apiserver.go).
package redact

import "github.com/axle-hub/axle/apis/field"

// Placeholder stands where a secret value was.
const Placeholder = "(redacted)"

// minSearchLength is the shortest value that is searched for anywhere in a text. A shorter one occurs inside other
// words by chance, and is hidden only where it stands alone.
const minSearchLength = 6

// identityFields are the fields by which a resource is found and ordered. They are never hidden.
var identityFields = field.Patterns{
	{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "uid"},
	{"metadata", "resourceVersion"}, {"metadata", "creationTimestamp"},
}

// Blank replaces each value that paths select with Placeholder, in place.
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
