// Package admin has the commands that run, check, back up and restore a hub, and that take a cluster
// over from Crossplane. Their logic is in the packages doctor, backup and takeover.
package admin

import "github.com/spf13/cobra"

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	return []*cobra.Command{hubCommand(), doctorCommand(), backupCommand(), restoreCommand(), takeoverCommand()}
}
