package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/text"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const chartFile = "Chart.yaml"

// loadChart reads the chart in dir, with the dependencies that are in the repository. above are
// the charts that depend on it.
func (b *builder) loadChart(dir string, above []string) (*chart.Chart, error) {
	files, err := b.chartFiles(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		b.noteCapabilities(file.Data)
	}
	c, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path.Join(dir, chartFile), redact.Helm(err.Error()))
	}
	above = append(above, dir)
	for _, dep := range c.Metadata.Dependencies {
		if slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dep.Name }) {
			continue
		}
		sub, err := b.loadDependency(dep, above)
		if err != nil {
			return nil, fmt.Errorf("%s: dependency %s: %w", path.Join(dir, chartFile), dep.Name, err)
		}
		c.AddDependency(sub)
	}
	return c, nil
}

func (b *builder) loadDependency(dep *chart.Dependency, above []string) (*chart.Chart, error) {
	where, local := strings.CutPrefix(dep.Repository, "file://")
	if !local {
		return nil, errors.New("it is not in charts/, and nothing is downloaded: run `helm dependency build` and commit the result")
	}
	if path.IsAbs(where) {
		return nil, fmt.Errorf("%s %w", where, errOutside)
	}
	dir, _, err := b.resolve(above[len(above)-1] + "/" + where)
	if err != nil {
		return nil, err
	}
	if slices.Contains(above, dir) {
		return nil, errors.New("the chart depends on itself")
	}
	return b.loadChart(dir, above)
}

// chartFiles reads what Helm would read from a folder on disk.
func (b *builder) chartFiles(root string) ([]*archive.BufferedFile, error) {
	rules := ignore.Empty()
	if name := path.Join(root, ignore.HelmIgnore); exists(b.repo, name, "") {
		data, err := b.read(name)
		if err != nil {
			return nil, err
		}
		if rules, err = ignore.Parse(bytes.NewReader(data)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	rules.AddDefaults()

	var files []*archive.BufferedFile
	var walk func(dir, prefix string, above []string) error
	walk = func(dir, prefix string, above []string) error {
		skip := func(name string, info fs.FileInfo) bool {
			return info.Name() == ".git" || rules.Ignore(prefix+path.Base(name), info)
		}
		return b.forEachEntry(dir, above, skip, func(name, actual string, info fs.FileInfo) error {
			if info.IsDir() {
				return walk(actual, prefix+path.Base(name)+"/", append(above, dir))
			}
			data, err := b.read(name)
			if err != nil {
				return err
			}
			found, err := b.unpack(name, &archive.BufferedFile{Name: prefix + path.Base(name), Data: text.TrimMark(data)})
			files = append(files, found...)
			return err
		})
	}
	err := walk(root, "", nil)
	return files, err
}

// unpack replaces a packed subchart by its files, so that they count against the build's limits.
// It also checks the YAML that Helm is about to parse, for an error with a line.
func (b *builder) unpack(origin string, file *archive.BufferedFile) ([]*archive.BufferedFile, error) {
	if isChartData(file.Name) {
		parse := manifest.ParseValueStrict
		if path.Dir(file.Name) != "." {
			parse = manifest.ParseValue // What is in charts/ is usually somebody else's.
		}
		if _, err := parse(origin, file.Data); err != nil {
			return nil, err
		}
	}
	dir, packed := strings.CutSuffix(file.Name, ".tgz")
	if !packed || path.Base(path.Dir(file.Name)) != "charts" {
		return []*archive.BufferedFile{file}, nil
	}
	inner, err := archive.LoadArchiveFiles(bytes.NewReader(file.Data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	var files []*archive.BufferedFile
	for _, f := range inner {
		if err := b.count(origin, int64(len(f.Data))); err != nil {
			return nil, err
		}
		found, err := b.unpack(origin+"/"+f.Name, &archive.BufferedFile{Name: dir + "/" + f.Name, Data: f.Data})
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func isChartData(name string) bool {
	dir, base := path.Split(name)
	atTop := dir == "" || path.Base(path.Dir(path.Clean(dir))) == "charts"
	return atTop && (base == chartFile || base == "values.yaml")
}
