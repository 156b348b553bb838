package cli

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/inspect/view"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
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
	return newHubView(cmd, func(ctx context.Context, v *hubView, _ []string) error {
		var last []byte
		look := func(h lookup.Client) error {
			claims, err := view.ListClaims(ctx, h, *namespace, *environment)
			if err != nil {
				return err
			}
			records, err := claims.Retained(ctx, h, retained.Filter{Namespace: *namespace, Environment: *environment})
			if err != nil {
				return err
			}
			var frame bytes.Buffer
			if err := v.showOn(&frame, claims, func(s table.Printer) { claims.Print(s, records) }); err != nil || bytes.Equal(frame.Bytes(), last) {
				return err
			}
			before := ""
			if *watch {
				before = v.beforeFrame(last == nil)
			}
			last = frame.Bytes()
			_, err = fmt.Fprint(cmd.OutOrStdout(), before, frame.String())
			return err
		}
		if !*watch {
			return look(v.hub.Client)
		}
		if err := v.hub.OnChange(ctx, look); ctx.Err() == nil {
			return err
		}
		return nil
	}).printsData().completeFlag("namespace", namespaceNames).completeFlag("environment", environmentNames).cmd
}

// beforeFrame returns what sets one output of a watch off from the last.
func (v *hubView) beforeFrame(first bool) string {
	switch {
	case v.format == "" && table.IsTerminal(v.cmd.OutOrStdout()):
		return clearScreen
	case first:
		return ""
	case v.format == "yaml":
		return "---\n"
	}
	return "\n"
}
