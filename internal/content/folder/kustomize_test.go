package folder

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestKustomizationPatchesABaseElsewhereInTheRepository(t *testing.T) {
	docs := build(t, repo{
		"base/kustomization.yaml": "resources: [app.yaml]",
		"base/app.yaml":           configMap("other") + "---\n" + configMap("app"),
		"dev/patch.yaml":          "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {text: patched, flag: 'yes'}",
		"dev/settings.txt":        "a\r\nb",
		"dev/suffix.yaml":         "{apiVersion: builtin, kind: SuffixTransformer, metadata: {name: s}, suffix: -1, fieldSpecs: [{path: metadata/name}]}",
		"dev/kustomization.yaml": `
namespace: dev
resources: [../base]
patches: [{path: patch.yaml}]
transformers:
- |
  apiVersion: builtin
  kind: PrefixTransformer
  metadata: {name: p}
  prefix: x-
  fieldSpecs: [{path: metadata/name}]
configMapGenerator:
- {name: settings, files: [key=settings.txt], options: {disableNameSuffixHash: true}}
`}, Options{})
	want := func(name string, data map[string]any) map[string]any {
		return map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name, "namespace": "dev"}, "data": data}
	}
	if diff := cmp.Diff([]map[string]any{
		want("x-other", map[string]any{"text": "one\ntwo\n"}),
		want("x-app", map[string]any{"text": "patched", "flag": "yes"}),
		want("x-settings", map[string]any{"key": "a\r\nb"}),
	}, objects(docs)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"x-app at base/app.yaml:10", "x-other at base/app.yaml:1", "x-settings at dev/kustomization.yaml"}, positions(docs)); diff != "" {
		t.Error(diff)
	}
}

func kustomization(text string) repo { return repo{"dev/kustomization.yaml": text} }

func TestKustomizationFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	builtin := func(kind, fields string) string {
		return "transformers: ['{apiVersion: builtin, kind: " + kind + ", metadata: {name: x}, " + fields + "}']"
	}
	cases := map[string]refusal{}
	for _, text := range []string{
		`resources: ["URL"]`, `Resources: ["URL"]`, `bases: ["URL"]`, `components: ["URL"]`, `components: ["git::URL"]`,
		`crds: ["URL"]`, `configurations: ["URL"]`, `openapi: {path: "URL"}`,
		`patches: [{path: "URL"}]`, `patchesJson6902: [{path: "URL"}]`, `patchesStrategicMerge: ["URL?kind: x"]`,
		`replacements: [{path: "URL"}]`, `generators: ["URL"]`, `transformers: ["URL"]`, `validators: ["URL"]`,
		`configMapGenerator: [{name: a, files: ["key=URL"]}]`, `configMapGenerator: [{name: a, env: "URL"}]`,
		`secretGenerator: [{name: a, envs: ["URL"]}]`,
		builtin("PatchTransformer", `path: "URL"`), builtin("PatchTransformer", `PATH: "URL"`),
		builtin("PatchStrategicMergeTransformer", `paths: ["URL"]`), builtin("ValueAddTransformer", `targetFilePath: "URL"`),
		builtin("ReplacementTransformer", `replacements: [{path: "URL"}]`), builtin("ConfigMapGenerator", `files: ["URL"]`),
	} {
		filled := strings.ReplaceAll(text, "URL", server.URL+"/org/hunter2.git")
		cases[text] = refusal{kustomization(filled), "remote bases and files are not fetched"}
		cases["in a base: "+text] = refusal{repo{"dev/kustomization.yaml": "resources: [../base]", "base/Kustomization": filled}, "base/Kustomization:1"}
	}
	testRefusals(t, cases)
}

func TestEverySpellingOfARemoteIsKnown(t *testing.T) {
	for entry, want := range map[string]bool{
		"github.com/org/repo//base?ref=v1": true, "GitHub.com:org/repo": true, "git@example.com:org/repo": true,
		"ssh://example.com/org/repo": true, "file:///srv/repo": true, "HTTPS://example.com/a": true, "http:a": true,
		"../base": false, "app@v1.yaml": false, "http-route.yaml": false, "github.company/a.yaml": false,
	} {
		if got := remote.MatchString(entry); got != want {
			t.Errorf("%s: remote is %v, want %v", entry, got, want)
		}
	}
}

func TestKustomizationRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	testRefusals(t, map[string]refusal{
		"above the top":      {kustomization("\nresources:\n- ../../base"), "dev/kustomization.yaml:3: ../../base leads out of the repository"},
		"out and in again":   {repo{"dev/kustomization.yaml": "resources: [../../repository/a.yaml]", "a.yaml": configMap("a")}, "leads out of the repository"},
		"absolute file":      {kustomization("secretGenerator: [{name: a, files: [/outside/token]}]"), "/outside/token leads out of the repository"},
		"linked file":        {repo{"dev/kustomization.yaml": "secretGenerator: [{name: a, files: [t]}]", "dev/t": "-> /outside/token"}, "dev/t leads out of the repository"},
		"linked base":        {repo{"dev/kustomization.yaml": "resources: [base]", "dev/base": "-> ../.."}, "dev/base leads out of the repository"},
		"linked itself":      {kustomization("-> /outside/kustomization.yaml"), "leads out of the repository"},
		"missing file":       {kustomization("resources:\n- gone.yaml"), "dev/kustomization.yaml:2: dev/gone.yaml: file does not exist"},
		"unknown field":      {kustomization("resource: [a.yaml]"), `unknown field "resource"`},
		"syntax in a base":   {repo{"dev/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [a.yaml]", "b/a.yaml": "kind: A\n\tb: c"}, "b/a.yaml:2: invalid YAML"},
		"defined twice":      {repo{"dev/kustomization.yaml": "resources: [../b, a.yaml]", "dev/a.yaml": configMap("a"), "b/kustomization.yaml": "resources: [a.yaml]", "b/a.yaml": configMap("a")}, "b/a.yaml:1: ConfigMap a is also defined at dev/a.yaml:1"},
		"helmCharts":         {kustomization("helmCharts: [{name: a}]"), "would run the helm program"},
		"exec function":      {repo{"dev/kustomization.yaml": "generators: [f.yaml]", "dev/f.yaml": "apiVersion: example.com/v1\nkind: Gen\nmetadata:\n  name: f\n  annotations: {config.kubernetes.io/function: 'exec: {path: ./f}'}"}, "dev/f.yaml:1: Gen is a plugin"},
		"folder of plugins":  {repo{"dev/kustomization.yaml": "transformers: [t]", "dev/t/kustomization.yaml": "resources: []"}, "dev/t is a folder"},
		"aliases in a patch": {repo{"dev/kustomization.yaml": "patches: [{path: p.yaml}]", "dev/p.yaml": configMap("a") + bomb}, "dev/p.yaml"},
		"bad literal":        {kustomization("secretGenerator: [{name: a, literals: [a=hunter2, hunter2]}]"), "must be KEY=VALUE"},
		"repeated literal":   {kustomization("secretGenerator: [{name: a, literals: [a=hunter2, a=hunter2]}]"), "repeats the key"},
		"patch of nothing":   {kustomization("patches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}'}]"), "no resource matches"},
		"malformed patch":    {kustomization("patches: [{patch: 'stringData: {a: hunter2}'}]"), "dev/kustomization.yaml"},
	})
}
