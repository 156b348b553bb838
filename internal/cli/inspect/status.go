package inspect

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/cli/output"
)

const clearScreen = "\x1b[H\x1b[2J"

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show every claim in each environment, with its revision, health and drift",
		Example: "  axle status\n  axle status --environment prod --watch\n  axle status -o json",
		Args:    cobra.NoArgs,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "", "Show only this namespace")
	environment := cmd.Flags().String("environment", "", "Show only this Environment")
	watch := cmd.Flags().BoolP("watch", "w", false, "Print again after each change, until interrupted")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.CompleteFlag("namespace", command.NamespaceNames)
	s.CompleteFlag("environment", command.EnvironmentNames)
	s.Run(func(ctx context.Context, _ []string) error {
		var last []byte
		printFrame := func(h hubclient.Client) error {
			claims, err := status.ListClaims(ctx, h, *namespace, *environment)
			if err != nil {
				return err
			}
			records, err := claims.Retained(ctx, h, retained.Filter{Namespace: *namespace, Environment: *environment})
			if err != nil {
				return err
			}
			var frame bytes.Buffer
			if err := s.PrintTo(&frame, claims, func(p output.Printer) { claims.Print(p, records) }); err != nil || bytes.Equal(frame.Bytes(), last) {
				return err
			}
			before := ""
			if *watch {
				before = frameSeparator(s.Format, cmd.OutOrStdout(), last == nil)
			}
			last = frame.Bytes()
			_, err = fmt.Fprint(cmd.OutOrStdout(), before, frame.String())
			return err
		}
		if !*watch {
			return printFrame(s.Hub)
		}
		if err := s.Hub.OnChange(ctx, printFrame); ctx.Err() == nil {
			return err
		}
		return nil
	})
	return cmd
}

// frameSeparator returns what --watch prints before each result.
func frameSeparator(format output.Format, out io.Writer, first bool) string {
	switch {
	case format == output.Text && output.IsTerminal(out):
		return clearScreen
	case first:
		return ""
	case format == output.YAML:
		return "---\n"
	}
	return "\n"
}
