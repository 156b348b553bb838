package folder

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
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
