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
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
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

func TestMeteredTemplatesPrintWhatHelmPrints(t *testing.T) {
	for _, text := range []string{
		"a {\n  {{- .Values.text -}}\n} {{/* note */}} \xff {{ `raw\n{{` }} {{ 'a' }} {{ -3 }}",
		`{{ .Values.absent }}|{{ .Values.absent | quote }}|{{ quote .Values.absent }}|{{ default "d" .Values.absent }}|{{ eq .Values.absent "x" }}|{{ toYaml .Values.absent }}`,
		`{{ if .Values.absent }}a{{ else if .Values.text }}b{{ else }}c{{ end }}{{ with .Values.absent }}a{{ else with .Values.map }}{{ .k }}{{ end }}`,
		`{{ $n := 0 }}{{ range $i, $v := .Values.list }}{{ if eq $i 0 }}{{ continue }}{{ end }}{{ $n = add $n $v }}{{ break }}{{ else }}none{{ end }}{{ $n }}`,
		`{{ define "a" }} [{{ . }}] {{ end }}{{ define "a" }} {{ end }}{{ template "a" 1 }}{{ include "a" .Values.text | upper | nindent 2 }}{{ block "b" .Values }}{{ .text }}{{ end }}{{ template "a" }}`,
		`{{ tpl "{{ .Values.text }} {{ tpl \"{{ 1 }}\" . }}" . }}{{ . | tpl "" }}{{ $ | tpl .Values.text }}`,
		`{{ (dict "a" (dict "b" 1)).a.b }} {{ (.Files.Glob "*").AsConfig }} {{ .Files.Get "f" | b64enc }} {{ .Capabilities.APIVersions.Has "v1" }} {{ and .Values.absent .Values.absent.deep }}`,
		`{{ $d := dict "a" 1 }}{{ $_ := merge $d .Values.map (dict "z" nil) }}{{ $_ := set $d "s" $.Values.list }}{{ toJson $d }} {{ printf "%05d %s %v" 7 .Values.text nil }} {{ printf "x" }}`,
		`{{ until 3 }} {{ seq 2 4 }} {{ repeat 2 "ab" }} {{ join "," .Values.list }} {{ "a.b" | replace "." "-" }} {{ regexReplaceAll "(a)" "banana" "${1}!" }} {{ splitList "." "a.b" }} {{ (splitn "." 2 "a.b.c")._1 }}`,
	} {
		render := func(metered bool) string {
			c := &chart.Chart{
				Metadata:  &chart.Metadata{Name: "app"},
				Templates: []*common.File{{Name: "templates/a", Data: []byte(text)}},
				Files:     []*common.File{{Name: "f", Data: []byte("file")}},
			}
			var e engine.Engine
			if m := (&meter{ctx: t.Context()}); metered {
				e.CustomTemplateFuncs = m.funcs()
				if err := m.install(c); err != nil {
					t.Fatal(err)
				}
			}
			out, err := e.RenderWithContext(t.Context(), c, common.Values{
				"Capabilities": common.DefaultCapabilities,
				"Values":       map[string]any{"text": "t", "list": []any{1.0, 2.0, 3.0}, "map": map[string]any{"k": "v"}},
			})
			if err != nil {
				t.Fatalf("%s (metered: %v): %v", text, metered, err)
			}
			return out["app/templates/a"]
		}
		if want, got := render(false), render(true); got != want {
			t.Errorf("%s\n got %q\nwant %q", text, got, want)
		}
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
		"the meter's name":   {templated(`{{ axleNests -5 }}`), `function "axleNests" not defined`},
		"endless output":     {templated(`{{ $s := repeat 100000 "x" }}{{ range 1000000000 }}{{ $s }}{{ end }}`), "limit of 64 MiB"},
		"doubling text":      {templated(`{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}`), "limit of 8 MiB"},
		"doubling list":      {templated(`{{ $l := list 1 }}{{ range 64 }}{{ $l = list $l $l }}{{ end }}`), "limit of 8 MiB"},
		"huge repeat":        {templated(`{{ repeat 100000000000 "x" }}`), "limit of 8 MiB"},
		"huge until":         {templated(`{{ until 100000000000 }}`), "limit of 524288 numbers"},
		"huge padding":       {templated(`{{ printf "%999999d" (until 10000) }}`), "limit of 8 MiB"},
		"map holds itself":   {templated(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`), "holds itself"},
		"endless template":   {templated(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`), "nest deeper"},
		"endless tpl":        {templated(`{{ $t := "{{ tpl .t . }}" }}{{ tpl $t (dict "t" $t) }}`), "nest deeper"},
	})
}

func TestMergingValuesIntoThemselvesEnds(t *testing.T) {
	c := &chart.Chart{
		Metadata: &chart.Metadata{Name: "app"},
		Templates: []*common.File{{Name: "templates/a", Data: []byte(
			`{{ $in := dict "a" .Values }}{{ merge .Values $in $in | toJson }}`)}},
	}
	out, err := engine.Engine{CustomTemplateFuncs: (&meter{ctx: t.Context()}).funcs()}.RenderWithContext(t.Context(), c,
		common.Values{"Values": common.Values{"k": "v"}})
	if want := `{"a":{"k":"v"},"k":"v"}`; err != nil || out["app/templates/a"] != want {
		t.Errorf("got %v, %v; want %s", out, err, want)
	}
}

func TestEndlessLoopStopsAtTheStepLimit(t *testing.T) {
	c := &chart.Chart{
		Metadata:  &chart.Metadata{Name: "app"},
		Templates: []*common.File{{Name: "templates/a", Data: []byte(`{{ range 1000000000000 }}{{ end }}`)}},
	}
	m := &meter{ctx: t.Context(), steps: maxSteps - 1000}
	if err := m.install(c); err != nil {
		t.Fatal(err)
	}
	if _, err := (engine.Engine{CustomTemplateFuncs: m.funcs()}).RenderWithContext(t.Context(), c, common.Values{}); err == nil || m.steps != maxSteps+1 {
		t.Errorf("got %v after %d steps", err, m.steps)
	}
}
