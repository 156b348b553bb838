package folder

import (
	"bytes"
	"errors"
	"fmt"
	"path"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// chartValues merges the values files and the inline values, and enables the chart's dependencies by them.
func (b *builder) chartValues(dir string, c *chart.Chart) (map[string]any, error) {
	given := map[string]any{}
	merge := func(name string, data []byte) error {
		// The file is parsed twice: package manifest gives errors with lines and enforces limits, and Helm gives
		// numbers the type that charts expect.
		if _, err := manifest.ParseMappingsStrict(name, data); err != nil {
			return err
		}
		b.noteCapabilities(data)
		values, err := loader.LoadValues(bytes.NewReader(data))
		if err != nil {
			return fmt.Errorf("%s: %s", name, redact.Helm(err.Error()))
		}
		given = loader.MergeMaps(given, values)
		return nil
	}
	for _, file := range b.Options.ValuesFiles {
		if path.IsAbs(file) {
			return nil, fmt.Errorf("%s %w", file, errOutside)
		}
		data, err := b.read(dir + "/" + file)
		if err != nil {
			return nil, err
		}
		if err := merge(path.Join(dir, file), data); err != nil {
			return nil, err
		}
	}
	if err := merge("helm.values", b.Options.Values); err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(c, given); err != nil {
		return nil, fmt.Errorf("%s: %s", path.Join(dir, chartFile), redact.Helm(err.Error()))
	}
	if err := checkSchemas(dir, c); err != nil {
		return nil, err
	}
	return given, nil
}

// checkSchemas refuses a values schema that refers outside itself. Helm would follow the reference
// onto the network or the local disk.
func checkSchemas(dir string, c *chart.Chart) error {
	if c.Schema != nil {
		if err := compileSchemaOffline(c.Schema); err != nil {
			return fmt.Errorf("%s: %w", path.Join(dir, "values.schema.json"), err)
		}
	}
	for _, sub := range c.Dependencies() {
		if err := checkSchemas(path.Join(dir, "charts", sub.Name()), sub); err != nil {
			return err
		}
	}
	return nil
}

func compileSchemaOffline(text []byte) error {
	const url = "file:///values.schema.json" // as Helm names it, so that references resolve alike
	schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(url, schema); err != nil {
		return err
	}
	_, err = compiler.Compile(url)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %s, and nothing outside the schema is loaded", outside.URL)
	}
	return err
}
