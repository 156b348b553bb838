// Package examples holds a platform team's repository, so that an installed axle can run the demo.
package examples

import "embed"

// Repository is the part of this folder that runs in the sandbox.
//
//go:embed sources.yaml platform environments
var Repository embed.FS

// Storage is an API with a volume, and a claim of it, which the demo adds to the repository.
//
//go:embed storage
var Storage embed.FS
