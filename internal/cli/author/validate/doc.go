// Package validate checks manifests offline, with the API server's own schema and CEL validation.
//
// Start at Paths. A loader reads the files, a checker compares each document with its schema from a
// schemaSet, and a renderChecker checks what Compositions render. All of them add to one findingLog.
package validate
