package folder

import (
	"errors"
	"testing"

	"github.com/axle-hub/axle/internal/content/manifest"
)

const (
	bareChart     = "{apiVersion: v2, name: app, version: 1.0.0}"
	repeatedValue = "password: hunter2\npassword: hunter2\n"
)

func TestRepeatedKeysInAUsersFileAreRefused(t *testing.T) {
	joined := configMap("a") + configMap("b")
	const inJoined = `dev/f.yaml:9: repeated key "apiVersion"`
	named := func(field string) repo { return repo{"dev/kustomization.yaml": field, "dev/f.yaml": joined} }
	testRefusals(t, map[string]refusal{
		"plain":           {repo{"dev/f.yaml": joined}, inJoined},
		"JSON":            {repo{"dev/f.json": `{"kind": "A", "kind": "B"}`}, `dev/f.json:1: repeated key "kind"`},
		"kustomization":   {kustomization("resources: [a.yaml]\nresources: []"), `dev/kustomization.yaml:2: repeated key "resources"`},
		"base":            {repo{"dev/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "namespace: a\nnamespace: b"}, `b/kustomization.yaml:2: repeated key "namespace"`},
		"resource":        {named("resources: [f.yaml]"), inJoined},
		"patch":           {named("patches: [{path: f.yaml}]"), inJoined},
		"strategic merge": {named("patchesStrategicMerge: [f.yaml]"), inJoined},
		"replacement":     {named("replacements: [{path: f.yaml}]"), inJoined},
		"transformer":     {named("transformers: [f.yaml]"), inJoined},
		"inline patch":    {kustomization("patches:\n- patch: '[{op: add, value: hunter2, value: hunter2}]'"), `dev/kustomization.yaml:2: inline text:1: repeated key "value"`},
		"chart's values":  {repo{"dev/Chart.yaml": bareChart, "dev/values.yaml": repeatedValue}, `dev/values.yaml:2: repeated key "password"`},
	})
	files := repo{"dev/Chart.yaml": bareChart, "dev/prod.yaml": repeatedValue}.fs()
	for _, opts := range []Options{{ValuesFiles: []string{"prod.yaml"}}, {Values: []byte(repeatedValue)}} {
		if _, err := documents(t.Context(), files, "dev", opts); !errors.Is(err, manifest.ErrRepeatedKey) {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}

func TestRepeatedKeysThatHelmAndKustomizeAcceptStay(t *testing.T) {
	docs := build(t, repo{
		"dev/chart/Chart.yaml":             bareChart,
		"dev/chart/templates/a.yaml":       "kind: Secret\n" + configMap("rendered"),
		"dev/chart/crds/b.yaml":            "kind: Secret\n" + configMap("copied"),
		"dev/chart/charts/sub/Chart.yaml":  "{apiVersion: v2, name: sub, version: 1.0.0}",
		"dev/chart/charts/sub/values.yaml": repeatedValue,
		"dev/overlay/kustomization.yaml":   "configMapGenerator: [{name: data, files: [data.yaml]}]",
		"dev/overlay/data.yaml":            repeatedValue,
	}, Options{})
	if len(docs) != 3 {
		t.Errorf("got %v", positions(docs))
	}
}
