package folder

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// buildChart renders as `helm template --include-crds` does: there is no release, and lookup finds nothing.
func (b *builder) buildChart(dir string) error {
	c, err := b.loadChart(dir, nil)
	if err != nil {
		return err
	}
	given, err := b.chartValues(dir, c)
	if err != nil {
		return err
	}
	if b.StopForCapabilities && b.needsCapabilities {
		return errNeedsCapabilities
	}
	rendered, generates, err := b.renderWithGenerated(dir, c, given)
	if err != nil {
		return err
	}
	for _, crd := range c.CRDObjects() {
		docs, err := manifest.Parse(repoPath(dir, c, crd.Filename), crd.File.Data)
		if err != nil {
			return err
		}
		if err := b.add(docs...); err != nil {
			return err
		}
	}
	for _, res := range rendered {
		d, err := res.Document()
		if err == nil {
			err = b.addOne(d, generates)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteCapabilities records whether text mentions .Capabilities. It is called for each of a chart's files and
// values, since tpl can run any of them as a template.
func (b *builder) noteCapabilities(text []byte) {
	b.needsCapabilities = b.needsCapabilities || bytes.Contains(text, []byte("Capabilities"))
}

// repoPath turns one of Helm's paths, which start with the chart's name, into one that starts with its folder.
func repoPath(dir string, c *chart.Chart, name string) string {
	return path.Join(dir, strings.TrimPrefix(name, c.Name()+"/"))
}

// renderWithGenerated renders with the generated values of earlier builds, if those are kept.
func (b *builder) renderWithGenerated(dir string, c *chart.Chart, given map[string]any) (_ []*Resource, generates bool, _ error) {
	// The child's limits bound a chart. The guards only make a huge call fail early, with the template's line.
	funcs := safetemplate.GuardedFuncs()
	delete(funcs, "fromJson") // Helm has its own
	if b.keeper == nil {
		rendered, err := b.render(dir, c, given, funcs)
		return rendered, false, err
	}
	return generated.Render(b.keeper, funcs, func(funcs template.FuncMap) ([]*Resource, error) { return b.render(dir, c, given, funcs) })
}

// render runs a chart's templates once. It returns the resources encoded, since decoding all of them could exceed
// the memory limit.
func (b *builder) render(dir string, c *chart.Chart, given map[string]any, funcs template.FuncMap) (all []*Resource, _ error) {
	capabilities, err := b.Capabilities.Helm()
	if err != nil {
		return nil, err
	}
	// Templates can change their values, so each render has its own.
	values, err := commonutil.ToRenderValues(c, given, common.ReleaseOptions{
		Name:      cmp.Or(b.Options.ReleaseName, c.Name()),
		Namespace: cmp.Or(b.Options.Namespace, "default"),
		Revision:  1,
		IsInstall: true,
	}, capabilities)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", dir, redact.Helm(err.Error()))
	}
	rendered, err := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(context.Background(), c, values)
	if err != nil {
		return nil, redactTemplateError(err, c, dir)
	}
	var total outputSize
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		docs, err := manifest.Parse(repoPath(dir, c, name), []byte(rendered[name]))
		if err != nil {
			return nil, fmt.Errorf("%w (lines are those of the template's output)", err)
		}
		for _, d := range slices.DeleteFunc(docs, isSkippedHook) {
			res, err := total.encode(d)
			if err != nil {
				return nil, err
			}
			all = append(all, res)
		}
	}
	return all, nil
}

// redactTemplateError removes values from the error of a chart's templates, and gives its paths from the top of the
// repository.
func redactTemplateError(err error, c *chart.Chart, dir string) error {
	paths := strings.NewReplacer(c.Name()+"/templates/", path.Join(dir, "templates")+"/", c.Name()+"/charts/", path.Join(dir, "charts")+"/")
	return fmt.Errorf("%s: %s", dir, paths.Replace(redact.Helm(err.Error(), templatesOf(c)...)))
}

func templatesOf(c *chart.Chart) (texts []string) {
	for _, file := range c.Templates {
		texts = append(texts, string(file.Data))
	}
	for _, sub := range c.Dependencies() {
		texts = append(texts, templatesOf(sub)...)
	}
	return texts
}

// isSkippedHook reports whether d is a hook that Helm runs only to test, roll back or uninstall.
func isSkippedHook(d manifest.Document) bool {
	hook, isHook := d.GetAnnotations()["helm.sh/hook"]
	return isHook && !strings.Contains(hook, "install") && !strings.Contains(hook, "upgrade")
}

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
	return given, checkSchemas(dir, c)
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
