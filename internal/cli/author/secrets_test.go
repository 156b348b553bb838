package author

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailedRenderQuotesItsInputOnlyIfItMakesNoSecret(t *testing.T) {
	const xr = "---\n{apiVersion: example.com/v1, kind: XApp, metadata: {name: a}, spec: {password: Hunter2}}"
	const composition = `
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app}
spec:
  compositeTypeRef: {apiVersion: example.com/v1, kind: XApp}
  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          {{ fail (printf "the password %s is weak" (upper .observed.composite.resource.spec.password)) }}
          kind: `
	for kind, want := range map[string]string{"Secret": "the password (redacted) is weak", "ConfigMap": "the password HUNTER2 is weak"} {
		file := filepath.Join(t.TempDir(), "composition.yaml")
		if err := os.WriteFile(file, []byte(composition+kind), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := execute(t, renderCommand(), xr, "-", file); err == nil || !strings.Contains(err.Error(), `step "render"`) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", kind, err, want)
		}
	}
}
