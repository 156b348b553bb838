// Package cli is the axle command: the root, and the groups that "axle help" lists.
//
// Each group is a package that has a function Commands. The groups share the packages command
// (flags, connection and completion), hubclient (reads from a hub) and output (printing).
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/internal/cli/admin"
	"github.com/axle-hub/axle/internal/cli/author"
	"github.com/axle-hub/axle/internal/cli/deliver"
	"github.com/axle-hub/axle/internal/cli/inspect"
	"github.com/axle-hub/axle/internal/cli/local"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/cli/secrets"
	"github.com/axle-hub/axle/internal/cli/spoke"
)

// Main runs the command line and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := Root().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, "axle:", message)
	}
	if coded, ok := errors.AsType[exitCoder](err); ok {
		return coded.ExitCode()
	}
	return 1
}

// exitCoder is an error that chooses the exit code.
type exitCoder interface {
	error
	ExitCode() int
}

// groups are the sections of "axle help", in order.
var groups = []struct {
	id, title string
	commands  func() []*cobra.Command
}{
	{"author", "Write and check manifests:", author.Commands},
	{"inspect", "Inspect claims:", inspect.Commands},
	{"deliver", "Control deliveries:", deliver.Commands},
	{"spoke", "Manage spokes:", spoke.Commands},
	{"secrets", "Seal secrets:", secrets.Commands},
	{"admin", "Run and maintain a hub:", admin.Commands},
	{"local", "Try Axle on this machine:", local.Commands},
}

// Root returns the whole tree of commands.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "axle",
		Short:         "A hub that turns claims into resources on many clusters",
		SilenceUsage:  true,
		SilenceErrors: true,
		// Left without a logger for 30 seconds, controller-runtime prints a stack trace.
		PersistentPreRun: func(*cobra.Command, []string) { log.SetLogger(logr.Discard()) },
	}
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.id, Title: group.title})
		for _, cmd := range group.commands() {
			cmd.GroupID = group.id
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand())
	rejectUnknownSubcommands(root)
	return root
}

// rejectUnknownSubcommands makes a mistyped subcommand such as "axle spoke lsit" fail. Cobra would
// print the help and succeed.
func rejectUnknownSubcommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		rejectUnknownSubcommands(cmd)
	}
}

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
