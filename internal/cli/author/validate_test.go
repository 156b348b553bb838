package author

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValidateNamesFileLineAndField(t *testing.T) {
	for name, c := range map[string]struct {
		file, old, replacement, want string
		fails                        bool
	}{
		"clean":         {"claim.yaml", "", "", "Checked 3 resources: 0 errors, 0 warnings.", false},
		"enum":          {"claim.yaml", "small", "huge", `claim.yaml:8: error: App shop: spec.parameters.size: Unsupported value: "huge"`, true},
		"CEL":           {"claim.yaml", "size: small", "size: small\n    replicas: 9", "claim.yaml:7: error: App shop: spec.parameters: Invalid value: a small app has at most 3 replicas", true},
		"unknown field": {"claim.yaml", "size:", "sise:", "claim.yaml:8: error: App shop: spec.parameters.sise: unknown field; the nearest is spec.parameters.size", true},
		"version":       {"claim.yaml", "org/v1", "org/v2", "claim.yaml:1: error: App shop: apiVersion: apps.example.org does not serve the version v2", true},
		"name":          {"claim.yaml", "name: shop", "name: Shop", "claim.yaml:4: error: App Shop: metadata.name", true},
		"misspelt kind": {"claim.yaml", "kind: App", "kind: Apq", "claim.yaml:2: warning: Apq shop: kind: nothing here defines Apq.example.org, but there is App.example.org", false},
		"no kind":       {"claim.yaml", "kind: App\n", "", "claim.yaml:1: error: not a Kubernetes resource: it has no kind", true},
		"syntax":        {"claim.yaml", "  name: shop", "\tname: shop", "claim.yaml:4: error: invalid YAML", true},
		"broken rule":   {"xrd.yaml", "self.replicas", "self.copies", "xrd.yaml:22: error: CompositeResourceDefinition xapps.example.org: spec.versions[0].schema.openAPIV3Schema.properties[spec].properties[parameters].x-kubernetes-validations[0].rule", true},
		"XRD's name":    {"xrd.yaml", "name: xapps.", "name: apps.", "xrd.yaml:4: error: CompositeResourceDefinition apps.example.org: metadata.name", true},
		"misspelt path": {"composition.yaml", "spec.parameters.size", "spec.paramters.size", "composition.yaml:23: warning: Composition apps: spec.resources[0].patches[1].fromFieldPath: spec.paramters.size is not in the XRD; the nearest is spec.parameters.size", false},
		"wrong level":   {"composition.yaml", "spec.parameters.replicas", "spec.replicas", "the nearest is spec.parameters.replicas", false},
		"patch":         {"composition.yaml", "type: map", "type: math", `composition.yaml:26: error: Composition apps: spec.resources[0].patches[1].transforms[0].math: is required (in resource "deployment")`, true},
		"claim's kind":  {"composition.yaml", "kind: XApp", "kind: App", "composition.yaml:8: error: Composition apps: spec.compositeTypeRef.kind: App is not a composite", true},
	} {
		t.Run(name, func(t *testing.T) {
			edited(t, c.file, c.old, c.replacement)
			out, _, err := execute(t, validateCommand(), "", ".")
			if !strings.Contains(out, c.want) || (err != nil) != c.fails {
				t.Errorf("got %serror %v; want %q, failure %v", out, err, c.want, c.fails)
			}
			if _, _, err := execute(t, validateCommand(), "", ".", "--strict"); (err == nil) != (name == "clean") {
				t.Errorf("with --strict: %v", err)
			}
		})
	}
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
