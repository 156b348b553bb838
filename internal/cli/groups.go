package cli

import "github.com/spf13/cobra"

// refuseUnknownVerbs makes a mistyped verb below a command such as "axle spoke" fail. Cobra would print
// the help and succeed.
func refuseUnknownVerbs(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		refuseUnknownVerbs(cmd)
	}
}
