package author

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// A use is one run of a command among the fixtures, to which files are added.
type use struct {
	files map[string]string
	args  string
	want  []string // in the output, the warnings or the error
	fails bool
}

func tryAll(t *testing.T, command func() *cobra.Command, uses map[string]use) {
	for name, u := range uses {
		t.Run(name, func(t *testing.T) {
			edited(t, "claim.yaml", "", "")
			for file, text := range u.files {
				if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			out, warnings, err := execute(t, command(), "", strings.Fields(u.args)...)
			out += warnings + fmt.Sprint(err)
			for _, want := range u.want {
				if !strings.Contains(out, want) {
					t.Errorf("%q is not in:\n%s", want, out)
				}
			}
			if (err != nil) != u.fails || strings.Contains(out, "hunter2") {
				t.Errorf("it should fail: %v, and show no secret:\n%s", u.fails, out)
			}
		})
	}
}

func with(file, text string) map[string]string { return map[string]string{file: text} }

func TestRenderUsesAnEnvironmentAmongItsInputs(t *testing.T) {
	environment := func(name string) string {
		return "---\n{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: " + name + "}, spec: " +
			"{spokes: {matchLabels: {for: " + name + "}}, placement: {}, values: {zone: " + name + "-a}, drift: {policy: Report}}}\n"
	}
	spoke := func(name string) string {
		return "---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: " + name + ", labels: {for: dev}}}\n"
	}
	const plain, anywhere = "claim.yaml composition.yaml -x -e e.yaml", "{apiVersion: example.org/v1, kind: App, metadata: {name: shop}}"
	fleet := with("e.yaml", environment("dev")+spoke("eu")+spoke("us"))
	used := []string{"zone: dev-a", "  drift:\n    policy: Report", "providerConfigRef:\n    name: dev"}
	tryAll(t, renderCommand, map[string]use{
		"as an extra resource":  {with("e.yaml", environment("prod")+environment("dev")), plain, append(used, `"dev" stands for each`), false},
		"in a folder, twice":    {with("e.yaml", environment("dev")), "claim.yaml . --xrd . -x", used, false},
		"beside the claim":      {with("c.yaml", anywhere+"\n"+environment("dev")), "c.yaml composition.yaml -x", used, false},
		"chosen by namespace":   {map[string]string{"claim.yaml": anywhere, "e.yaml": environment("prod") + environment("dev")}, plain + " -n dev", used, false},
		"for another namespace": {with("e.yaml", environment("prod")), plain, []string{"no Environment among the inputs has the namespace dev"}, false},
		"the first spoke":       {fleet, plain, []string{"providerConfigRef:\n    name: eu", "--spoke gives that for us"}, false},
		"a chosen spoke":        {fleet, plain + " --spoke us", []string{"providerConfigRef:\n    name: us"}, false},
		"a wrong spoke":         {fleet, plain + " --spoke asia", []string{"not placed on asia, but on eu, us"}, true},
		"an empty file":         {with("e.yaml", ""), plain, []string{"e.yaml holds no resources"}, false},
	})
}

func TestValidateLooksInsideManifests(t *testing.T) {
	object := func(manifest string) string {
		return "apiVersion: kubernetes.crossplane.io/v1alpha2\nkind: Object\nmetadata: {name: o}\nspec:\n  forProvider:\n    manifest:\n      " + manifest
	}
	composition := func(old, replacement string) map[string]string {
		return with("composition.yaml", strings.Replace(read(t, "composition.yaml"), old, replacement, 1))
	}
	pipeline := func(spec string) map[string]string {
		return with("composition.yaml", `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: apps}, spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XApp},
 mode: Pipeline, pipeline: [{step: s, functionRef: {name: function-go-templating}, input: {apiVersion: gotemplating.fn.crossplane.io/v1beta1, kind: GoTemplate, source: Inline, inline: {template: '
 {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: web} },
 spec: {forProvider: {manifest: {apiVersion: apps/v1, kind: Deployment, spec: { `+spec+` } } } } }'}}}]}}`)
	}
	const pod = "{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, imge: b}]}}"
	tryAll(t, validateCommand, map[string]use{
		"an Object": {with("o.yaml", object(pod)), "o.yaml",
			[]string{"o.yaml:7: error: Object o: spec.forProvider.manifest.spec.containers[0].imge: unknown field; the nearest is spec.containers[0].image"}, true},
		"a sound one": {with("o.yaml", object("{apiVersion: v1, kind: Pod, metadata: {creationTimestamp: null}, spec: {containers: [{resources: {limits: {cpu: 1, memory: 1Gi}}, "+
			"readinessProbe: {httpGet: {port: http}}}], volumes: [{name: a, configMap: {name: b}}]}}")), "o.yaml --strict", []string{"0 errors"}, false},
		"a List":           {with("o.yaml", object("{apiVersion: v1, kind: List, items: ["+pod+"]}")), "o.yaml", []string{"give each item an Object of its own"}, true},
		"a type":           {with("o.yaml", object("{apiVersion: v1, kind: ConfigMap, data: {port: 80}}")), "o.yaml", []string{"data.port: must be of type string"}, true},
		"a kind":           {with("o.yaml", object("{apiVersion: v1, kind: Deployment}")), "o.yaml --strict", []string{"v1 has no kind Deployment; the nearest is apps/v1 Deployment"}, true},
		"a known CRD's":    {with("o.yaml", object("{apiVersion: example.org/v1, kind: App, metadata: {name: a}, spec: {parametrs: {}}}")), ".", []string{"the nearest is spec.parameters"}, true},
		"another's":        {with("o.yaml", object("{apiVersion: other.org/v1, kind: A, spec: {a: b}}")), "o.yaml", []string{"Not checked, for lack of an XRD or CRD: A.other.org"}, false},
		"a Secret's value": {with("o.yaml", object("{apiVersion: v1, kind: Secret, hunter2: a}")), "o.yaml", []string{"o.yaml:7: error", "unknown field (redacted)"}, true},
		"no Object":        {with("o.yaml", pod), "o.yaml", []string{"spec.containers[0].imge: unknown field"}, true},
		"a base": {composition("kind: Deployment", "kind: Deployment\n            spec: {replicas: patched, selecter: {}}"), ".",
			[]string{"composition.yaml:19: error: Composition apps: spec.resources[0].base.spec.forProvider.manifest.spec.selecter: unknown field", "1 error"}, true},
		"a patch": {composition("manifest.spec.replicas", "manifest.spec.replica"), ".",
			[]string{"composition.yaml:21: error", "Deployment has no field spec.replica; the nearest is spec.replicas", "1 error"}, true},
		"a template": {pipeline(`{{ if eq .observed.composite.resource.spec.parameters.size "small" }}replcas: 1{{ end }}`), ".",
			[]string{`as rendered for App shop (claim.yaml:1), the resource "web" has spec.forProvider.manifest.spec.replcas: unknown field`}, true},
		"a template with no claim": {pipeline("replcas: 1"), "composition.yaml xrd.yaml", []string{"as rendered for the XRD's defaults"}, true},
		"a template that fails":    {pipeline(`{{ fail "no" }}`), ".", []string{"Not rendered", "Composition apps"}, false},
		"nothing to check it by":   {nil, "claim.yaml", []string{"nothing was checked"}, true},
	})
}

func TestValidateTakesAChartsValuesAsHelmDoes(t *testing.T) {
	chart := map[string]string{
		"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
		"c/templates/a.yaml": `{apiVersion: example.org/v1, kind: App, metadata: {name: "{{ .Release.Namespace }}{{ if .Capabilities.APIVersions.Has "a/v1/A" }}-{{ .Capabilities.KubeVersion.Minor }}{{ end }}"},
 spec: {parameters: {size: {{ required "give a size" .Values.app.size | toJson }} } } }`,
		"c/values.yaml": "app: {}", "small.yaml": "\uFEFFapp:\r\n  size: small\r\n", "huge.yaml": "app: {size: huge}", "size.txt": "vast", "broken.yaml": "a: 1\n\tb: 2",
	}
	uses := map[string]use{"no chart": {chart, "xrd.yaml -f small.yaml", []string{"there is no chart in xrd.yaml"}, true}}
	for args, want := range map[string]string{
		"":                                                 "give a size",
		"-f huge.yaml --values small.yaml":                 "",
		"-f small.yaml,huge.yaml":                          `Unsupported value: "huge"`,
		"--set app.size=large -f huge.yaml":                "",
		"--set-string app.size=1":                          `Unsupported value: "1"`,
		`--set-json app={"size":"small"}`:                  "",
		`--set-json {"app":{"size":"small"}}`:              "",
		"--set-file app.size=size.txt":                     `Unsupported value: "vast"`,
		"--set-literal app.size=a,b":                       `Unsupported value: "a,b"`,
		"--set a=b,hunter2":                                "--set number 1 is not KEY=VALUE",
		"-f broken.yaml":                                   "broken.yaml:2: invalid YAML",
		"-f absent.yaml":                                   "absent.yaml: no such file",
		"--kube-version new":                               `version "new" is not`,
		"-f huge.yaml -n ns -a a/v1/A --kube-version 1.29": "App ns-29:",
	} {
		uses[args] = use{chart, "c xrd.yaml " + args, []string{want}, want != ""}
	}
	tryAll(t, validateCommand, uses)
}
