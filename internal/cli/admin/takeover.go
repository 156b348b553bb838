package admin

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/admin/takeover"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/output"
)

func takeoverCommand() *cobra.Command {
	var (
		kube         command.KubeFlags
		format       output.Format
		check, force bool
	)
	cmd := &cobra.Command{
		Use:   "takeover",
		Short: "Prepare a cluster that runs Crossplane for the hub",
		Long: "Report what Axle does not support and whether each composite would render the same. Then stop Crossplane and " +
			"provider-kubernetes, and make it safe to remove them. After an interruption, run it again.",
		Example: "  axle takeover --check\n  axle takeover",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := kube.Config()
			if err != nil {
				return err
			}
			report, err := takeover.Check(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if err := format.Print(cmd.OutOrStdout(), report, func(w io.Writer) { printTakeover(w, report) }); err != nil {
				return err
			}
			if n := report.Obstacles(); n > 0 && !force {
				return fmt.Errorf("blockers and composites that would not stay as they are: %d; nothing was changed, and --force overrides this", n)
			}
			if check {
				return nil
			}
			if err := takeover.Run(cmd.Context(), cfg, func(s takeover.Step) { cmd.PrintErrln("Now:", s.Description) }); err != nil {
				return fmt.Errorf("%w\nRun it again to do what is left", err)
			}
			cmd.PrintErrln("Done. Start the hub, and keep Crossplane's CRDs and its namespace.")
			return nil
		},
	}
	kube.AddFlags(cmd.Flags())
	format.AddFlag(cmd.Flags())
	cmd.Flags().BoolVar(&check, "check", false, "Only report, and change nothing")
	cmd.Flags().BoolVar(&force, "force", false, "Go on in spite of blockers and of composites that differ")
	cmd.MarkFlagsMutuallyExclusive("check", "force")
	return cmd
}

func printTakeover(w io.Writer, report *takeover.Report) {
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) } // The table's flush reports errors.
	line("Findings: %d", len(report.Findings))
	for _, f := range report.Findings {
		line("  %s\t%s: %s", f.Severity, f.Subject, f.Message)
	}
	line("Composites: %d", len(report.Composites))
	for _, c := range report.Composites {
		line("  %s\t%s", c.Verdict, c.Composite)
		for _, detail := range c.Details {
			line("  \t  %s", detail)
		}
	}
	line("Steps: %d", len(report.Steps))
	for _, s := range report.Steps {
		line("  %s", s.Description)
	}
}
