package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/inspect/view"
	"github.com/axle-hub/axle/internal/cli/table"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain CLAIM",
		Short:   "Show each spoke's score for a claim, or why it is refused",
		Long:    "Decides the claim's placement with the hub's own code, from what the API holds now. It changes nothing.",
		Example: "  axle explain shop -n prod\n  axle explain webapp/shop -n prod -o json",
		Args:    cobra.ExactArgs(1),
	}
	return newHubView(cmd, func(ctx context.Context, v *hubView, args []string) error {
		claim, err := v.claim(ctx, args[0])
		if err != nil {
			return err
		}
		e, err := v.hub.Explain(ctx, claim)
		if err != nil {
			return err
		}
		return v.show(e, func(s table.Printer) {
			switch {
			case !e.Placed && len(e.Spokes) == 0:
				s.Line(claim, " has no placement, so its Composition names the spokes.")
				return
			case !e.Placed:
				s.Line(claim, " has no placement, so its Composition names the spokes. With `placement: {}` it would find:")
			case e.Shortage != "":
				s.Line(claim, ": ", table.Bad.Of(e.Shortage))
			}
			s.Header("SPOKE", "OUTCOME", "SCORE", "REASON")
			for _, verdict := range e.Spokes {
				score := ""
				if verdict.Score != nil {
					score = fmt.Sprint(*verdict.Score)
				}
				s.Row(verdict.Spoke, view.State(verdict.Outcome), score, verdict.Reason)
			}
			if e.Omitted > 0 {
				s.Line("And about ", e.Omitted, " more spokes, which the claim's status has no room for.")
			}
		})
	}).printsData().takesClaim().cmd
}
