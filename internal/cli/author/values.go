package author

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	helmloader "helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/axle-hub/axle/internal/content/manifest"
)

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
