package admin

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/cli/admin/takeover"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/output"
)

func takeoverCommand() *cobra.Command {
	var (
		kube          command.KubeFlags
		format        output.Format
		options       takeover.Options
		check, revert bool
		spokeContexts map[string]string
	)
	cmd := &cobra.Command{
		Use:   "takeover",
		Short: "Prepare a cluster that runs Crossplane for the hub, or give it back",
		Long: "Report what Axle does not support and whether each composite would render the same. Then stop Crossplane and " +
			"provider-kubernetes, and make it safe to remove them. With --revert, stop the hub, hand its resources back, " +
			"and start those two again. After an interruption, run it again.",
		Example: "  axle takeover --check\n  axle takeover\n  axle takeover --revert --check\n  axle takeover --revert --spoke-context prod=eks-prod",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := kube.Config()
			if err != nil {
				return err
			}
			if options.Spokes, err = spokeConfigs(kube, spokeContexts); err != nil {
				return err
			}
			inspect, run, done := takeover.Check, takeover.Run, "Done. Start the hub, and keep Crossplane's CRDs and its namespace."
			if revert {
				inspect, run, done = takeover.CheckRevert, takeover.Revert, "Done. Once Crossplane runs, uninstall the charts of the hub and the agents."
			}
			report, err := inspect(cmd.Context(), cfg, options)
			if err != nil {
				return err
			}
			if err := format.Print(cmd.OutOrStdout(), report, func(w io.Writer) { printTakeover(w, report) }); err != nil {
				return err
			}
			if n := report.Obstacles(); n > 0 && !options.Force {
				return fmt.Errorf("blockers and composites that would not stay as they are: %d; nothing was changed, and --force overrides this", n)
			}
			if check {
				return nil
			}
			if err := run(cmd.Context(), cfg, options, func(s takeover.Step) { cmd.PrintErrln("Now:", s.Description) }); err != nil {
				return fmt.Errorf("%w\nRun it again to do what is left", err)
			}
			cmd.PrintErrln(done)
			return nil
		},
	}
	kube.AddFlags(cmd.Flags())
	format.AddFlag(cmd.Flags())
	command.AddHubNamespaceFlag(cmd.Flags(), &options.HubNamespace)
	cmd.Flags().BoolVar(&check, "check", false, "Only report, and change nothing")
	cmd.Flags().BoolVar(&options.Force, "force", false, "Go on in spite of blockers and of composites that differ")
	cmd.Flags().BoolVar(&revert, "revert", false, "Give the cluster back to Crossplane")
	cmd.Flags().StringToStringVar(&spokeContexts, "spoke-context", nil, "For --revert: SPOKE=CONTEXT reaches a spoke through a context of your kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("check", "force")
	return cmd
}

func spokeConfigs(kube command.KubeFlags, contexts map[string]string) (configs map[string]*rest.Config, err error) {
	configs = map[string]*rest.Config{}
	for spoke, context := range contexts {
		kube.Context = context
		if configs[spoke], err = kube.Config(); err != nil {
			return nil, fmt.Errorf("--spoke-context %s: %w", spoke, err)
		}
	}
	return configs, nil
}

func printTakeover(w io.Writer, report *takeover.Report) {
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) } // The table's flush reports errors.
	line("Findings: %d", len(report.Findings))
	for _, f := range report.Findings {
		line("  %s\t%s: %s", f.Severity, f.Subject, f.Message)
	}
	if report.Composites != nil {
		line("Composites: %d", len(report.Composites))
	}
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
