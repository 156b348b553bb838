package author

import (
	"os"
	"strings"
	"testing"
)

func TestValidateRefusesAnObjectOfAList(t *testing.T) {
	t.Chdir(t.TempDir())
	const object = `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: both},
  spec: {forProvider: {manifest: {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}}}}`
	if err := os.WriteFile("object.yaml", []byte("---\n"+object), 0o600); err != nil {
		t.Fatal(err)
	}
	const want = "spec.forProvider.manifest.kind: List is a list, and an Object holds one resource"
	if out, _, err := execute(t, validateCommand(), "", "."); err == nil || !strings.Contains(out, want) {
		t.Errorf("got %v\n%s", err, out)
	}
}
