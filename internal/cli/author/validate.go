package author

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/author/validate"
	"github.com/axle-hub/axle/internal/cli/output"
)

func validateCommand() *cobra.Command {
	var chosen format
	var strict bool
	var values valueOptions
	var options validate.Options
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check XRDs, Compositions and claims without a cluster",
		Long: `Check manifests with the API server's own schema and CEL validation, and name the file, line
and field of each fault. A PATH is a file or a folder; kustomizations and charts are built.

Claims and composites are checked against the XRDs among the paths. A patch whose source is not
in the XRD gets a warning with the nearest real path. Kubernetes' own kinds are checked for unknown
fields and wrong types, also inside an Object and in what a Composition renders.`,
		Example: `  axle validate .
  axle validate apis/ environments/prod --strict
  axle validate charts/shop -f prod.yaml --set image.tag=1.2`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if options.Values, err = values.merge(cmd.InOrStdin()); err != nil {
				return err
			}
			report, err := validate.Paths(cmd.Context(), options, paths...)
			if err != nil {
				return err
			}
			if chosen.Format == output.Text {
				_, err = io.WriteString(cmd.OutOrStdout(), formatReport(report))
			} else {
				err = chosen.print(cmd.OutOrStdout(), report)
			}
			switch {
			case err != nil:
				return err
			case report.Count(validate.Error) > 0, strict && len(report.Findings) > 0:
				return errors.New("validation failed")
			case report.Checked+len(report.Unchecked) == 0:
				return fmt.Errorf("found no resources in %s", strings.Join(paths, ", "))
			case report.Checked == 0:
				return errors.New("nothing was checked: add the XRDs or CRDs of these kinds to the paths")
			}
			return nil
		},
	}
	cmd.Flags().VarP(&chosen, "output", "o", "print the report as json or yaml")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().StringVarP(&options.Namespace, "namespace", "n", "", "the namespace for the charts, and for claims that name none (default: default)")
	values.addFlags(cmd.Flags())
	options.Capabilities.AddFlags(cmd.Flags())
	return cmd
}

func formatReport(report *validate.Report) string {
	var text strings.Builder
	for _, finding := range report.Findings {
		fmt.Fprintln(&text, finding)
	}
	fmt.Fprintf(&text, "Checked %s: %s, %s.\n", plural(report.Checked, "resource"),
		plural(report.Count(validate.Error), "error"), plural(report.Count(validate.Warning), "warning"))
	if len(report.Unchecked) > 0 {
		fmt.Fprintf(&text, "Not checked, for lack of an XRD or CRD: %s.\n", strings.Join(slices.Sorted(maps.Keys(report.Unchecked)), ", "))
	}
	if len(report.Unrendered) > 0 {
		fmt.Fprintf(&text, "Not rendered, for lack of a claim or of what only the hub has: Composition %s.\n", strings.Join(report.Unrendered, ", "))
	}
	return text.String()
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
