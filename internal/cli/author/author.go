// Package author has the commands for people who write XRDs, Compositions and claims. None needs a cluster.
//
// "axle render" is all here: render.go runs what load.go reads. The logic of "axle validate" and
// "axle diff" is in the packages of those names.
package author

import "github.com/spf13/cobra"

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	return []*cobra.Command{renderCommand(), validateCommand(), diffCommand(), packageCommand()}
}
