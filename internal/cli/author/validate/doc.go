// Package validate checks manifests offline, with the API server's own schema and CEL validation.
//
// Start at Paths. A loader reads the files, and a checker compares each document, and what Compositions
// render, with its schema from a schemaSet. Both add to one findingLog.
package validate
