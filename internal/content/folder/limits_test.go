package folder

import (
	"fmt"
	"strings"
	"testing"
)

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

func TestWhatABuildGivesIsLimitedAsAWhole(t *testing.T) {
	doc := build(t, repo{"dev/a.yaml": configMap("a")}, Options{})[0]
	for want, total := range map[string]outputSize{"limit of 32 MiB": {bytes: maxTotalBytes}, "limit of 2000000 values": {values: maxValues}} {
		if _, err := total.encode(doc); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALongErrorIsCut(t *testing.T) {
	_, err := documents(t.Context(), templated(`{{ fail (repeat 100000 "x") }}`).fs(), "dev", Options{})
	if err == nil || len(err.Error()) > 2000 || !strings.Contains(err.Error(), "dev/templates/a.yaml:1") {
		t.Errorf("got %.300v", err)
	}
}
