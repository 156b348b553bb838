package output

import (
	"encoding/json"
	"errors"
	"io"
	"text/tabwriter"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o.
type Format string

// The formats.
const (
	Text Format = ""
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddFlag adds -o.
func (f *Format) AddFlag(flags *pflag.FlagSet) {
	flags.VarP(f, "output", "o", "Print data as json or yaml")
}

func (f *Format) String() string { return string(*f) }
func (f *Format) Type() string   { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if Format(value) != JSON && Format(value) != YAML {
		return errors.New("use json or yaml")
	}
	*f = Format(value)
	return nil
}

// Print writes data in the chosen format, or else what text writes, with tabs aligned as columns.
func (f Format) Print(out io.Writer, data any, text func(io.Writer)) error {
	switch f {
	case JSON:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	case YAML:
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
