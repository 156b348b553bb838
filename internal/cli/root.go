// Package cli is the axle command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/internal/cli/author"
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
	spoke := &cobra.Command{Use: "spoke", Short: "Add, list, drain and remove spokes"}
	spoke.AddCommand(spokeAddCommand(), spokeTokenCommand(), spokeListCommand(), spokeRemoveCommand(), spokeAcceptCommand(), spokeReclaimCommand())
	spoke.AddCommand(spokeSchedulingCommands()...)
	root.AddCommand(hubCommand(), spoke, packageCommand(), takeoverCommand())
	root.AddCommand(slices.Concat(
		sandboxCommands(), sealingCommands(), author.Commands(), sourceCommands(), rolloutCommands(), inspectCommands(), backupCommands(),
	)...)
	refuseUnknownVerbs(root)
	return root
}
