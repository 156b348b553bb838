package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// fatal is what testing.TB and rapid.T share.
type fatal interface {
	Helper()
	Fatalf(string, ...any)
}

func parse(t fatal, text string) any {
	t.Helper()
	v, err := manifest.ParseValue("test", []byte(text))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func object(t fatal, text string) *unstructured.Unstructured {
	t.Helper()
	fields, _ := parse(t, text).(map[string]any)
	return &unstructured.Unstructured{Object: fields}
}

func composite(t fatal, spec string) *unstructured.Unstructured {
	return object(t, `{apiVersion: example.org/v1, kind: XApp, metadata: {name: shop, uid: u1}, spec: {`+spec+`}}`)
}

// existing is a Widget that the resource called name became.
func existing(t fatal, name, fields string) Observed {
	return Observed{Resource: object(t, fmt.Sprintf(`{apiVersion: example.org/v1, kind: Widget,
metadata: {name: old-%[1]s, annotations: {crossplane.io/composition-resource-name: %[1]q}}, %s}`, name, fields))}
}

const base = `base: {apiVersion: example.org/v1, kind: Widget}`

func legacy(resources string) string { return `resources: [` + resources + `]` }

func pipeline(steps ...string) string { return `pipeline: [` + strings.Join(steps, ", ") + `]` }

func patchStep(resources string) string {
	return `{step: pt, functionRef: {name: function-patch-and-transform}, input: {resources: [` + resources + `]}}`
}

func templateStep(name, text string) string {
	return fmt.Sprintf(`{step: %s, functionRef: {name: function-go-templating}, input: {source: Inline, inline: {template: %q}}}`, name, text)
}

// widget is a template's document for the resource w.
func widget(spec string) string {
	return "---\napiVersion: example.org/v1\nkind: Widget\nmetadata:\n  annotations:\n    {{ setResourceNameAnnotation \"w\" }}\nspec: " + spec + "\n"
}

var modes = map[string]func(resources string) string{
	"Resources": legacy,
	"Pipeline":  func(resources string) string { return pipeline(patchStep(resources)) },
}

func compile(t fatal, spec string) (*Program, error) {
	t.Helper()
	var decoded v1.CompositionSpec
	if err := yaml.Unmarshal([]byte(`{compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}, `+spec+`}`), &decoded); err != nil {
		t.Fatalf("%v in %s", err, spec)
	}
	return Compile("apps", &decoded)
}

func mustCompile(t fatal, spec string) *Program {
	t.Helper()
	p, err := compile(t, spec)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return p
}

func mustRender(t *testing.T, spec string, in Input) *Result {
	t.Helper()
	result, err := mustCompile(t, spec).Render(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func mustPlan(t *testing.T, spec string, in Input) *Plan {
	t.Helper()
	plan, err := mustCompile(t, spec).Finish(in, mustRender(t, spec, in))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// field returns what the first resource has at a chain of keys.
func field(r *Result, keys ...string) any {
	return value.At[any](r.Resources[0].Object.Object, keys...)
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func failsWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want %q in it", err, part)
		}
	}
}
