package folder

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const chartYAML = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

func templated(text string) repo {
	return repo{"dev/Chart.yaml": chartYAML, "dev/templates/a.yaml": text}
}

func packed(t *testing.T, files repo) string {
	t.Helper()
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	for name, content := range files {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))})
		if _, writeErr := archive.Write([]byte(content)); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := errors.Join(archive.Close(), zip.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestChartTakesValuesDependenciesAndCRDs(t *testing.T) {
	dependency := func(name string) string { return "{apiVersion: v2, version: 1.0.0, name: " + name + "}" }
	docs := build(t, repo{
		"dev/Chart.yaml": chartYAML + `dependencies:
- {name: packed, version: 1.0.0, repository: "oci://registry.example.com"}
- {name: near, version: 1.0.0, repository: "file://../charts/near"}
- {name: unused, version: 1.0.0, condition: unused.enabled}`,
		"dev/values.yaml":                    "{a: chart, b: chart, c: chart, unused: {enabled: false}}",
		"dev/values-dev.yaml":                "\uFEFFb: file\r\nc: file\r\n",
		"dev/values.schema.json":             `{"properties": {"a": {"$ref": "#/$defs/s"}}, "$defs": {"s": {"type": "string"}}}`,
		"dev/.helmignore":                    "draft.yaml\n",
		"dev/crds/crd.yaml":                  configMap("crd"),
		"dev/templates/a.yaml":               configMap("{{ .Release.Name }}.{{ .Release.Namespace }}.{{ .Values.a }}.{{ .Values.b }}.{{ .Values.c }}{{ getHostByName `localhost` }}"),
		"dev/templates/draft.yaml":           configMap("draft"),
		"dev/templates/NOTES.txt":            "Thanks: {",
		"dev/templates/test.yaml":            "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}",
		"dev/charts/packed-1.0.0.tgz":        packed(t, repo{"packed/Chart.yaml": dependency("packed"), "packed/templates/a.yaml": configMap("packed")}),
		"dev/charts/unused/Chart.yaml":       dependency("unused"),
		"dev/charts/unused/templates/a.yaml": configMap("unused"),
		"charts/near/Chart.yaml":             dependency("near"),
		"charts/near/templates/a.yaml":       configMap("near-{{ .Values.x }}"),
	}, Options{ReleaseName: "shop", Namespace: "ns", ValuesFiles: []string{"values-dev.yaml"}, Values: []byte(`{"c": "source", "near": {"x": 1}}`)})
	if diff := cmp.Diff([]string{
		"crd at dev/crds/crd.yaml:1",
		"near-1 at dev/charts/near/templates/a.yaml:1",
		"packed at dev/charts/packed/templates/a.yaml:1",
		"shop.ns.chart.file.source at dev/templates/a.yaml:1",
	}, positions(docs)); diff != "" {
		t.Error(diff)
	}
}

func TestChartRefusals(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	with := func(name, content string) repo { return repo{"dev/Chart.yaml": chartYAML, "dev/" + name: content} }
	depending := func(repository string) repo {
		return repo{"dev/Chart.yaml": chartYAML + "dependencies: [{name: db, version: 1.0.0, repository: '" + repository + "'}]"}
	}
	testRefusals(t, map[string]refusal{
		"syntax":             {templated("\n\n{{ if }}"), "dev/templates/a.yaml:3"},
		"line of a failure":  {templated("{{- define `a` -}}\nx\n{{- end }}\n{{/*\n*/}}\n{{ required `give a size` .Values.size }}"), "dev/templates/a.yaml:6"},
		"line in a define":   {templated("{{ include `a` . }}\n\n{{ define `a` }}\n{{ .Values.a.b }}{{ end }}"), "dev/templates/a.yaml:4"},
		"output is not YAML": {templated("kind: A\n\tb: c"), "dev/templates/a.yaml:2: invalid YAML"},
		"values syntax":      {with("values.yaml", "a: 1\n\tb: 2"), "dev/values.yaml:2: invalid YAML"},
		"values schema":      {with("values.schema.json", `{"required": ["size"]}`), "missing property 'size'"},
		"remote schema":      {with("values.schema.json", `{"$ref": "`+server.URL+`/s.json"}`), "nothing outside the schema is loaded"},
		"remote metaschema":  {with("values.schema.json", `{"$schema": "`+server.URL+`/s.json"}`), "nothing outside the schema is loaded"},
		"schema on disk":     {with("values.schema.json", `{"$ref": "outside/s.json"}`), "nothing outside the schema is loaded"},
		"remote dependency":  {depending(server.URL), "nothing is downloaded"},
		"dependency outside": {depending("file://../../db"), "leads out of the repository"},
		"depends on itself":  {depending("file://."), "depends on itself"},
		"link outside":       {with("token", "-> /outside/token"), "dev/token leads out of the repository"},
		"environment":        {templated(`{{ env "HOME" }}`), `function "env" not defined`},
		"huge repeat":        {templated(`{{ repeat 100000000000 "x" }}`), "limit of 8 MiB"},
		"huge until":         {templated(`{{ until 100000000000 }}`), "limit of 524288 numbers"},
		"huge padding":       {templated(`{{ printf "%999999d" (until 10000) }}`), "limit of 8 MiB"},
	})
}

func TestMergingValuesIntoThemselvesEnds(t *testing.T) {
	docs := build(t, templated(`{{ $in := dict "a" .Values }}{apiVersion: v1, kind: A, metadata: {name: a}, spec: {{ merge .Values $in $in | toJson }}}`),
		Options{Values: []byte("k: v")})
	if diff := cmp.Diff(map[string]any{"a": map[string]any{"k": "v"}, "k": "v"}, docs[0].Object["spec"]); diff != "" {
		t.Error(diff)
	}
}

func TestAChartsFilesLoseOnlyTheByteOrderMarkOfUTF8(t *testing.T) {
	for content, want := range map[string]string{"\uFEFFa": "YQ==", "\xff\xfea\x00": "//5hAA==", "\x89\xe9": "iek="} {
		files := templated(`{apiVersion: v1, kind: A, metadata: {name: a}, spec: "{{ .Files.Get "f" | b64enc }}"}`)
		files["dev/f"] = content
		if got := build(t, files, Options{})[0].Object["spec"]; got != want {
			t.Errorf("%q: got %v, want %s", content, got, want)
		}
	}
}
