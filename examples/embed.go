// Package examples holds a platform team's repository, so that an installed axle can run the demo.
package examples

import "embed"

// Repository is the part of this folder that runs in the sandbox.
//
//go:embed sources.yaml platform environments
var Repository embed.FS
