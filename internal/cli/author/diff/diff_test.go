package diff_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/examples"
	"github.com/axle-hub/axle/internal/cli/author/diff"
	"github.com/axle-hub/axle/internal/content/manifest"
)

type repo map[string]string

func example(t *testing.T) repo {
	t.Helper()
	r := repo{}
	err := fs.WalkDir(examples.Repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(examples.Repository, name)
		r[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// with returns a copy in which a file has another content, or is gone if that is empty.
func (r repo) with(name, content string) repo {
	next := maps.Clone(r)
	if next[name] = content; content == "" {
		delete(next, name)
	}
	return next
}

func (r repo) edit(t *testing.T, name, old, replacement string) repo {
	t.Helper()
	if !strings.Contains(r[name], old) {
		t.Fatalf("%s does not contain %q", name, old)
	}
	return r.with(name, strings.ReplaceAll(r[name], old, replacement))
}

func (r repo) fs() fs.FS {
	files := fstest.MapFS{}
	for name, content := range r {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

// check compares, and wants one line for each change.
func check(t *testing.T, from, to repo, want ...string) *diff.Report {
	t.Helper()
	report, err := diff.Compare(t.Context(), from.fs(), to.fs(), diff.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range report.Environments {
		for _, c := range e.Changes {
			got = append(got, fmt.Sprintf("%s: %s %s on %s", e.Name, c.Action, c.Kind, c.Spoke))
		}
	}
	if d := cmp.Diff(want, got); d != "" || report.Differs() != (len(want) > 0) {
		t.Fatalf("%s\n%s", d, report.Text(false))
	}
	return report
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, w := range words {
		if !strings.Contains(text, w) {
			t.Errorf("%q is not in:\n%s", w, text)
		}
	}
}

const (
	composition = "platform/webapp/composition.yaml"
	devClaim    = "environments/dev/shop.yaml"
)

func spoke(name, environment string) string {
	return fmt.Sprintf("---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s, labels: {environment: %s}}, spec: {credentials: {source: Agent}}}\n", name, environment)
}

func TestEditsToTheExample(t *testing.T) {
	base := example(t).with("platform/spokes.yaml", spoke("d", "dev")+spoke("s", "stage")+spoke("eu", "prod")+spoke("us", "prod"))
	check(t, base, base.edit(t, composition, "\n", "\r\n").with("environments/dev/README.md", "Dev"))

	report := check(t, base, base.edit(t, composition, "proxy:1.4.0", "proxy:1.5.0"),
		"dev: Changed Deployment on d", "prod: Changed Deployment on eu", "prod: Changed Deployment on us", "stage: Changed Deployment on s")
	says(t, report.Text(false), "prod: 2 changed", "~ Deployment prod-shop/shop on eu, from WebApp prod/shop", "+       - image: registry.example.com/platform/proxy:1.5.0")
	says(t, report.Markdown(), "| <code>prod</code> | 0 | 2 | 0 | 0 |", "```diff\n")

	check(t, base, base.edit(t, "platform/environments.yaml", "stage.example.com", "test.example.com"), "stage: Changed Ingress on s")
	check(t, base, base.edit(t, "platform/webapp/definition.yaml", "default: small", "default: large").
		with(devClaim, "{apiVersion: platform.example.com/v1alpha1, kind: WebApp, metadata: {name: shop}, spec: {image: x}}").
		with("environments/stage/shop.yaml", "").edit(t, "platform/spokes.yaml", "name: us", "name: asia"),
		"dev: Changed Deployment on d",
		"prod: Added Deployment on asia", "prod: Added Ingress on asia", "prod: Added Namespace on asia", "prod: Added Service on asia",
		"prod: Deleted Deployment on us", "prod: Deleted Ingress on us", "prod: Deleted Namespace on us", "prod: Deleted Service on us",
		"stage: Deleted Deployment on s", "stage: Deleted Ingress on s", "stage: Deleted Namespace on s", "stage: Deleted Service on s")
}

func TestFoldersAndSpokesNeedNotBeWrittenDown(t *testing.T) {
	base := example(t).with("sources.yaml", "").with("environments/base/x.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}")
	next := base.edit(t, devClaim, "registry.example.com/", "other/").edit(t, "environments/base/x.yaml", "name: x", "name: z")
	says(t, check(t, base, next, "dev: Changed Deployment on dev").Text(false), `"dev" stands for each of its spokes`, "prod: no changes")
}

func TestBrokenStateIsAnErrorAfterAndAWarningBefore(t *testing.T) {
	good := example(t)
	broken := good.edit(t, composition, "type: map", "type: nonsense")
	if _, err := diff.Compare(t.Context(), good.fs(), broken.fs(), diff.Options{}); err == nil || !strings.Contains(err.Error(), devClaim+":") {
		t.Errorf("got %v, want an error that names the claim's file", err)
	}
	report := check(t, broken, good, "dev: Unknown WebApp on ", "prod: Unknown WebApp on ", "stage: Unknown WebApp on ")
	says(t, report.Text(false), "warning: before the change", "nonsense")
}

func TestARepeatedKeyInADefinitionThatNoFolderHoldsIsAnError(t *testing.T) {
	const environment = "apiVersion: fleet.axle.dev/v1alpha1\nkind: Environment\nmetadata: {name: qa}\n"
	good := example(t)
	_, err := diff.Compare(t.Context(), good.fs(), good.with("by-hand.yaml", environment+environment).fs(), diff.Options{})
	if !errors.Is(err, manifest.ErrRepeatedKey) || !strings.Contains(err.Error(), "by-hand.yaml:4") {
		t.Errorf("got %v, want an error that names the file and the line", err)
	}
}

// platform has the claim Outer, whose Composition nests Inner. The argument is the spec of Inner's Composition.
func platform(inner string) repo {
	xrd := func(kind, extra string) string {
		return fmt.Sprintf(`---
{apiVersion: apiextensions.crossplane.io/v1, kind: CompositeResourceDefinition, metadata: {name: x%[1]ss.example.com}, spec: {group: example.com, names: {kind: X%[2]s, plural: x%[1]ss}, %[3]s
 versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {password: {type: string}, size: {type: string, default: small}}}}}}}]}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s}
spec:
  compositeTypeRef: {apiVersion: example.com/v1, kind: X%[2]s}
`, strings.ToLower(kind), kind, extra)
	}
	return repo{
		"apis/apis.yaml": xrd("Outer", "claimNames: {kind: Outer, plural: outers},") +
			"  resources: [{name: inner, base: {apiVersion: example.com/v1, kind: XInner, spec: {}}, patches: [{fromFieldPath: spec.password}]}]\n" +
			xrd("Inner", "") + inner,
		"apis/fleet.yaml":         "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: dev}, spec: {spokes: {matchLabels: {environment: dev}}, placement: {}, values: {zone: a}}}\n" + spoke("d", "dev"),
		"environments/dev/a.yaml": "{apiVersion: example.com/v1, kind: Outer, metadata: {name: a}, spec: {password: hunter2-old}}",
	}
}

func templated(manifests ...string) repo {
	var text string
	for i, m := range manifests {
		text += fmt.Sprintf("          ---\n          {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: r%d}}, spec: {forProvider: {manifest: %s } } }\n", i, m)
	}
	return platform(`  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
` + text)
}

func TestNestedCompositeGetsDefaultsValuesAndSpoke(t *testing.T) {
	base := templated(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {text: "{{ .observed.composite.resource.spec.size }}-{{ (index .context "apiextensions.crossplane.io/environment").zone }}"}}`)
	says(t, check(t, base, base.edit(t, "apis/fleet.yaml", "zone: a", "zone: b"), "dev: Changed ConfigMap on d").Text(false), "-   text: small-a", "+   text: small-b")
}

func TestSecretValuesAreHiddenInEveryFormat(t *testing.T) {
	const password = "{{ .observed.composite.resource.spec.password }}"
	base := templated(
		`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: "`+password+`", pin: "4711"}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {url: "db://me:`+password+`@db"}}`,
	)
	report := check(t, base, base.edit(t, "environments/dev/a.yaml", "hunter2-old", "hunter2-new"), "dev: Changed ConfigMap on d", "dev: Changed Secret on d")
	asJSON, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{report.Text(true), report.Markdown(), string(asJSON)} {
		says(t, text, "(hidden) (changed)")
		if strings.Contains(text, "hunter2") || strings.Contains(text, "4711") {
			t.Errorf("a secret is in:\n%s", text)
		}
	}
}

func TestWhatDependsOnLiveStateIsMarked(t *testing.T) {
	random := templated(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {id: "{{ randAlpha 20 }}", uid: "{{ .observed.composite.resource.metadata.uid }}", v: one}}`)
	check(t, random, random)
	says(t, check(t, random, random.edit(t, "apis/apis.yaml", "v: one", "v: two"), "dev: Changed ConfigMap on d").Text(false), "uid: (known once rendered)", "made from a UID")

	patched := platform(`  resources:
  - name: c
    base:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      spec:
        deletionPolicy: Orphan
        references: [{patchesFrom: {name: db, fieldPath: status.port}, toFieldPath: data.port}]
        forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: one}}}
    patches: [{fromFieldPath: status.host, toFieldPath: spec.forProvider.manifest.data.host}]
`)
	says(t, check(t, patched, patched.edit(t, "apis/apis.yaml", "v: one", "v: two"), "dev: Changed ConfigMap on d").Text(false),
		"data.port is copied from Object db", "patched from the composite's status.host")
	says(t, check(t, patched, patched.with("environments/dev/a.yaml", ""), "dev: Left ConfigMap on d").Text(false), "stays in place")

	outside := platform("  mode: Pipeline\n  pipeline: [{step: s, functionRef: {name: function-kcl}}]\n")
	check(t, outside, outside)
	text := check(t, random, outside, "dev: Unknown XInner on ").Text(false)
	if says(t, text, "function-kcl"); strings.Contains(text, "hunter2") {
		t.Errorf("the input is in:\n%s", text)
	}
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	next := repo{"environments/dev/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: '<b>|'}, data: {a: \"x\\n```\\n\"}}"}
	says(t, check(t, repo{}, next, "dev: Added ConfigMap on ").Markdown(), "&lt;b&gt;&#124;", "\n````diff\n")
}
