// Package secrets has the commands that seal Secrets for git, and that export and import the hub's
// sealing keys. Their logic is in internal/trust/sealing.
package secrets

import "github.com/spf13/cobra"

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	return []*cobra.Command{certCommand(), sealCommand(), keysCommand()}
}
