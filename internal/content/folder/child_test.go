//go:build integration

package folder

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

// With this file's build tag, every test of the package builds in a real child process.
func init() {
	testBuild = func(ctx context.Context, files fs.FS, dir string, opts Options, setting Setting) (*Built, error) {
		return Build(ctx, "", files, dir, opts, setting)
	}
}

func configMaps(n int) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}\n", i)
	}
	return all.String()
}

func TestCostlyFoldersAreRefusedByALimit(t *testing.T) {
	with := func(field string) string { return configMap("a") + "x: " + field + "\n" }
	wide := "resources: [../a, ../b]"
	testRefusals(t, map[string]refusal{
		"dense document": {repo{"dev/a.yaml": with("[" + strings.Repeat("{},", 1_300_000) + "]")}, "more than the limit of"},
		"many values":    {repo{"dev/a.yaml": with("[" + strings.Repeat("1,", MaxResourceValues) + "]")}, "dev/a.yaml:1: ConfigMap a has more than the limit of 100000 values"},
		"escapes":        {repo{"dev/a.yaml": with(strings.Repeat("<", 1<<20))}, "larger than the limit of 3 MiB for a resource"},
		"aliases":        {repo{"dev/a.yaml": with("[&a " + strings.Repeat("x", 1<<20) + ", *a, *a, *a]")}, "larger than the limit of 3 MiB for a resource"},
		"kustomization":  {repo{"dev/kustomization.yaml": "resources: [a.yaml]", "dev/a.yaml": configMaps(maxKustomizeResources + 1)}, "dev/kustomization.yaml:1: the kustomization has more than the limit of 1000 resources"},
		"generators":     {kustomization("configMapGenerator: [" + strings.Repeat("{name: a},", maxKustomizeResources+1) + "]"), "limit of 1000 resources"},
		"base used twice": {repo{
			"dev/kustomization.yaml": wide, "a/kustomization.yaml": "resources: [../all.yaml]", "b/kustomization.yaml": "resources: [../all.yaml]",
			"all.yaml": configMaps(maxKustomizeResources/2 + 1),
		}, "b/kustomization.yaml:1: the kustomization has more than the limit"},
	})
}

func TestLargeFoldersAreRefused(t *testing.T) {
	big := repo{}
	for i := range 5 {
		big[fmt.Sprintf("dev/%d.yaml", i)] = strings.Repeat("\n---\n#"+strings.Repeat("x", 1<<20), 7)
	}
	var many strings.Builder
	for i := range maxResources + 1 {
		fmt.Fprintf(&many, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d"}}`, i)
	}
	doubling := repo{"dev/kustomization.yaml": "resources: [../0]", "30/kustomization.yaml": "namePrefix: x"}
	for i := range 30 {
		next := fmt.Sprintf("resources: [../%d]\n#%s", i+1, strings.Repeat("x", 1<<18))
		doubling[fmt.Sprintf("%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%da, ../%[1]db]", i)
		doubling[fmt.Sprintf("%da/kustomization.yaml", i)], doubling[fmt.Sprintf("%db/kustomization.yaml", i)] = next, next
	}
	testRefusals(t, map[string]refusal{
		"large folder":   {big, "more than the limit of 32 MiB"},
		"many resources": {repo{"dev/a.json": many.String()}, "more than the limit of 10000 resources"},
		"doubling bases": {doubling, "more than the limit"},
	})
}

func TestRunawayChartsEndAtTheLimitsOfTheChild(t *testing.T) {
	testRefusals(t, map[string]refusal{
		"endless output":   {templated(`{{ $s := repeat 100000 "x" }}{{ range 1000000000 }}{{ $s }}{{ end }}`), "dev: the build needs more than the limit of 160"},
		"doubling text":    {templated(`{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}`), "MiB of memory"},
		"map holds itself": {templated(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`), "nests too deep"},
		"endless template": {templated(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`), "nests too deep"},
		"endless tpl":      {templated(`{{ $t := "{{ tpl .t . }}" }}{{ tpl $t (dict "t" $t) }}`), "more than the limit"},
	})
}
