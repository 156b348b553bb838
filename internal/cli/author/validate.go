package author

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	helmloader "helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/axle-hub/axle/internal/cli/author/validate"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/content/manifest"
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

// valueOptions are a chart's values, as `helm template` takes them.
type valueOptions struct {
	files, setJSON, set, setString, setFile, setLiteral []string
}

func (o *valueOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVarP(&o.files, "values", "f", nil, "a file of values for the charts, or - for standard input")
	flags.StringArrayVar(&o.set, "set", nil, "values for the charts, as KEY=VALUE,KEY=VALUE")
	flags.StringArrayVar(&o.setString, "set-string", nil, "like --set, and each value is a text")
	flags.StringArrayVar(&o.setJSON, "set-json", nil, "like --set, and each value is JSON")
	flags.StringArrayVar(&o.setFile, "set-file", nil, "like --set, and each value is the content of a file")
	flags.StringArrayVar(&o.setLiteral, "set-literal", nil, "one KEY=VALUE, whose value is taken as it is")
}

// merge returns them as JSON, merged in Helm's order, or nil if there are none.
func (o *valueOptions) merge(stdin io.Reader) ([]byte, error) {
	if len(o.files)+len(o.setJSON)+len(o.set)+len(o.setString)+len(o.setFile)+len(o.setLiteral) == 0 {
		return nil, nil
	}
	values := map[string]any{}
	add := func(name string, data []byte) error {
		docs, err := manifest.ParseMappingsStrict(name, data)
		for _, d := range docs {
			values = helmloader.MergeMaps(values, d.Object)
		}
		return err
	}
	for _, name := range o.files {
		data, err := readValues(name, stdin)
		if err == nil {
			err = add(name, data)
		}
		if err != nil {
			return nil, err
		}
	}
	var unread error
	for _, flag := range []struct {
		name  string
		texts []string
		parse func(string, map[string]any) error
	}{
		{"--set-json", o.setJSON, func(text string, into map[string]any) error {
			if strings.HasPrefix(strings.TrimSpace(text), "{") {
				return add("--set-json", []byte(text))
			}
			return strvals.ParseJSON(text, into)
		}},
		{"--set", o.set, strvals.ParseInto},
		{"--set-string", o.setString, strvals.ParseIntoString},
		{"--set-file", o.setFile, func(text string, into map[string]any) error {
			return strvals.ParseIntoFile(text, into, func(name []rune) (any, error) {
				data, err := readValues(string(name), stdin)
				unread = errors.Join(unread, err)
				return string(data), err
			})
		}},
		{"--set-literal", o.setLiteral, strvals.ParseLiteralInto},
	} {
		for i, text := range flag.texts {
			if err := flag.parse(text, values); unread != nil {
				return nil, unread
			} else if err != nil { // Helm's message may quote a password.
				return nil, fmt.Errorf(`%s number %d is not KEY=VALUE in Helm's syntax, in which a comma in a value is written \,`, flag.name, i+1)
			}
		}
	}
	return json.Marshal(values)
}

func readValues(name string, from io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // it was only read
		from = file
	}
	data, err := io.ReadAll(io.LimitReader(from, manifest.MaxFileBytes+1))
	if len(data) > manifest.MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a file", name, manifest.MaxFileBytes>>20)
	}
	return data, err
}
