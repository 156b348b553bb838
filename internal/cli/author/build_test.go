//go:build integration

// Each build of a chart or a kustomization starts a child process.

package author

import (
	"os"
	"strings"
	"testing"
)

func TestValidateBuildsKustomizations(t *testing.T) {
	edited(t, "claim.yaml", "", "")
	patch := "resources: [claim.yaml]\npatches:\n- target: {kind: App}\n  patch: '- {op: replace, path: /spec/parameters/size, value: huge}'\n"
	for _, err := range []error{os.Mkdir("dev", 0o700), os.Rename("claim.yaml", "dev/claim.yaml"), os.WriteFile("dev/kustomization.yaml", []byte(patch), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	out, _, err := execute(t, validateCommand(), "", ".")
	if err == nil || !strings.HasPrefix(out, "dev") || !strings.Contains(out, `Unsupported value: "huge"`) {
		t.Errorf("got %s%v", out, err)
	}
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
