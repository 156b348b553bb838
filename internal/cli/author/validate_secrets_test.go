package author

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValidateQuotesNoValueBesideASecret(t *testing.T) {
	const object = "---\n{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: a, labels: {a: 'Hunter2!'}}, spec: {forProvider: {manifest: {apiVersion: v1, kind: KIND}}}}"
	for kind, quotes := range map[string]bool{"Secret": false, "ConfigMap": true} {
		file := filepath.Join(t.TempDir(), "a.yaml")
		if err := os.WriteFile(file, []byte(strings.Replace(object, "KIND", kind, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		out, _, _ := execute(t, validateCommand(), "", file)
		if !strings.Contains(out, "metadata.labels: Invalid value") || strings.Contains(out, "Hunter2") != quotes {
			t.Errorf("%s: got %s", kind, out)
		}
	}
}
