// Package deliver has the commands that control how changes reach the spokes: Sources, rollouts,
// promotions and retained resources. Their logic is in the packages rollout, emptyrender and retained.
package deliver

import "github.com/spf13/cobra"

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	return []*cobra.Command{sourceCommand(), rolloutCommand(), promoteCommand(), retainedCommand()}
}
