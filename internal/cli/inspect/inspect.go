// Package inspect has the commands that show claims, their resources, drift and placement. They change
// nothing. Package status gathers and formats what they show.
package inspect

import "github.com/spf13/cobra"

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	return []*cobra.Command{statusCommand(), treeCommand(), driftCommand(), explainCommand()}
}
