package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/output"
)

// version is set by the linker in a release.
var version string

// buildVersion falls back on the module's version, which `go install` records.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}

func versionCommand() *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  axle version\n  axle version -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := map[string]string{"version": buildVersion(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			return format.Print(cmd.OutOrStdout(), build, func(out io.Writer) {
				_, _ = fmt.Fprintf(out, "axle %s (%s, %s)\n", build["version"], build["go"], build["platform"]) // Flush reports an error.
			})
		},
	}
	format.AddFlag(cmd.Flags())
	return cmd
}
