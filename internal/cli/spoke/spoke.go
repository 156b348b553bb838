// Package spoke has "axle spoke", which adds, lists, drains and removes spokes. Each subcommand is in a
// file with its logic. Most only edit the spoke's ProviderConfig, and leave the rest to the hub.
package spoke

import "github.com/spf13/cobra"

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	cmd := &cobra.Command{Use: "spoke", Short: "Add, list, drain and remove spokes"}
	cmd.AddCommand(
		addCommand(), tokenCommand(), listCommand(), removeCommand(), acceptCommand(), reclaimCommand(), drainCommand(),
		cordonCommand("cordon", "Keep new copies of claims off a spoke", cordon),
		cordonCommand("uncordon", "Let a cordoned or drained spoke take copies again", uncordon),
	)
	return []*cobra.Command{cmd}
}
