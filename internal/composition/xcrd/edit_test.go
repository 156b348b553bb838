package xcrd

import (
	"fmt"
	"strings"
	"testing"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// crdWith returns a composite's CRD with one version for each schema of spec. The last is stored.
func crdWith(t *testing.T, specs ...string) *extv1.CustomResourceDefinition {
	t.Helper()
	text := "metadata: {name: xs.example.org}\nspec:\n  group: example.org\n  names: {kind: X, plural: xs}\n  versions:\n"
	for i, spec := range specs {
		text += fmt.Sprintf("  - {name: v%d, served: true, referenceable: %t, schema: {openAPIV3Schema: {properties: {spec: {%s}}}}}\n", i+1, i == len(specs)-1, spec)
	}
	crd, err := ForComposite(read(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return crd
}

func drops(t *testing.T, live, next *extv1.CustomResourceDefinition, resource string) string {
	t.Helper()
	edit, err := NewEdit(live, next)
	if err != nil {
		t.Fatal(err)
	}
	u := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte(resource), &u.Object); err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, drop := range edit.Drops(u) {
		if drop.Required {
			drop.Path += "!"
		}
		all = append(all, drop.Path)
	}
	return strings.Join(all, " ")
}

func TestWhatAnEditDrops(t *testing.T) {
	const (
		open      = "x-kubernetes-preserve-unknown-fields: true"
		a, b      = "properties: {a: {type: string}}", "properties: {b: {type: string}}"
		byDefault = "properties: {a: {type: integer, default: 3}}"
	)
	object := func(s string) string { return "properties: {o: {type: object, " + s + "}}" }
	list := func(s string) string { return "properties: {l: {type: array, items: {type: object, " + s + "}}}" }
	managed := func(operation string) string {
		return "\nmetadata: {managedFields: [{operation: " + operation + ", fieldsV1: {'f:spec': {'f:a': {}}}}]}"
	}
	lastApplied := func(spec string) string {
		return "\nmetadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{\"spec\": " + spec + "}'}}"
	}
	for name, c := range map[string]struct{ from, to, resource, want string }{
		"renamed":                    {a, b, "spec: {a: x}", "spec.a"},
		"unused":                     {a, b, "spec: {}", ""},
		"added":                      {a, "properties: {a: {type: string}, b: {type: string}}", "spec: {a: x}", ""},
		"false is a value":           {"properties: {a: {type: boolean}}", b, "spec: {a: false}", "spec.a"},
		"null is not":                {"properties: {a: {type: string, nullable: true}}", b, "spec: {a: null}", ""},
		"required":                   {"required: [a], " + a, b, "spec: {a: x}", "spec.a!"},
		"nested":                     {object(a), object(b), "spec: {o: {a: x}}", "spec.o.a"},
		"a whole object":             {object(a), b, "spec: {o: {a: x}}", "spec.o"},
		"in list items":              {list(a), list(b), "spec: {l: [{}, {a: x}, {a: z}]}", "spec.l[*].a"},
		"in a map's values":          {object("additionalProperties: {type: object, " + a + "}"), object("additionalProperties: {type: object}"), "spec: {o: {k: {a: x}}}", "spec.o.k.a"},
		"no longer open":             {open, a, "spec: {a: x, c: {d: 1}}", "spec.c"},
		"no longer open below":       {object(open), object(a), "spec: {o: {a: x, c: 1}}", "spec.o.c"},
		"opened":                     {a, open, "spec: {a: x}", ""},
		"object to string":           {object(a), "properties: {o: {type: string}}", "spec: {o: {a: x}}", "spec.o.a"},
		"list to object":             {list(a), "properties: {l: {type: object, " + a + "}}", "spec: {l: [{a: x}]}", "spec.l[*].a"},
		"string to integer":          {a, "properties: {a: {type: integer}}", "spec: {a: x}", ""},
		"the author takes fleet":     {a, "properties: {fleet: {type: object}}", "spec: {fleet: {spoke: dev}}", "spec.fleet.spoke"},
		"only the default":           {byDefault, b, "spec: {a: 3}", ""},
		"not the default":            {byDefault, b, "spec: {a: 4}", "spec.a"},
		"defaults within a default":  {object("default: {}, " + byDefault), b, "spec: {o: {a: 3}}", ""},
		"part of a parent's default": {object("default: {a: x}, " + a), object(b), "spec: {o: {a: x}}", ""},
		"a default in list items":    {list(byDefault), list(b), "spec: {l: [{a: 3}]}", ""},
		"the default, applied":       {byDefault, b, "spec: {a: 3}" + managed("Apply"), "spec.a"},
		"the default, created":       {byDefault, b, "spec: {a: 3}" + managed("Update"), ""},
		"the default, from a claim":  {byDefault, b, "spec: {a: 3, claimRef: {name: c}}" + managed("Apply"), ""},
		"the default, by kubectl":    {byDefault, b, "spec: {a: 3}" + lastApplied(`{"a": 3}`), "spec.a"},
		"the default, left out":      {byDefault, b, "spec: {a: 3}" + lastApplied(`{}`), ""},
	} {
		if got := drops(t, crdWith(t, c.from), crdWith(t, c.to), c.resource); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatAnEditDropsAcrossVersions(t *testing.T) {
	const a, b = "properties: {a: {type: string}}", "properties: {b: {type: string}}"
	stored := func(crd *extv1.CustomResourceDefinition, versions ...string) *extv1.CustomResourceDefinition {
		crd.Status.StoredVersions = versions
		return crd
	}
	converted := crdWith(t, a, b)
	converted.Spec.Conversion.Strategy = extv1.WebhookConverter
	for name, c := range map[string]struct {
		live, next *extv1.CustomResourceDefinition
		want       string
	}{
		"a new storage version lacks it":  {crdWith(t, a), crdWith(t, a, b), "spec.a"},
		"a webhook may move it":           {crdWith(t, a), converted, ""},
		"an old storage version loses it": {stored(crdWith(t, a, a), "v1", "v2"), crdWith(t, b, a), "spec.a"},
		"a version that was never stored": {stored(crdWith(t, a, a), "v2"), crdWith(t, b, a), ""},
	} {
		if got := drops(t, c.live, c.next, "spec: {a: x}"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCrossplanesOwnFieldsNeverHoldAnEdit(t *testing.T) {
	live := crdWith(t, "")
	rootOf(storageVersion(live)).Properties["spec"].Properties["claimRef"].Properties["uid"] = text()
	if got := drops(t, live, crdWith(t, ""), "spec: {claimRef: {uid: x}}"); got != "" {
		t.Errorf("got %q", got)
	}
}
