package cli

import (
	"encoding/json"
	"errors"
	"io"
	"text/tabwriter"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// format is the value of -o. Empty means text for people.
type format string

func (f *format) addFlags(flags *pflag.FlagSet) {
	flags.VarP(f, "output", "o", "Print data as json or yaml")
}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = format(value)
	return nil
}

// print writes data in the chosen format, or else what text writes, with tabs aligned as columns.
func (f *format) print(out io.Writer, data any, text func(io.Writer)) error {
	switch *f {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	case "yaml":
		encoded, err := yaml.Marshal(data)
		if err == nil {
			_, err = out.Write(encoded)
		}
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	text(table)
	return table.Flush()
}
