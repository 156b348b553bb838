package xr

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.Unmarshal([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func definition(t *testing.T, more, specFields string) (*apiextensionsv1.CompositeResourceDefinition, Kind) {
	t.Helper()
	xrd := parse[apiextensionsv1.CompositeResourceDefinition](t, `spec: {group: example.org, names: {kind: XApp}, claimNames: {kind: App},
  versions: [{name: v1, referenceable: true, schema: {openAPIV3Schema: {properties: {spec: {properties: {`+specFields+`}}}}}}], `+more+`}`)
	kind, err := KindOf(xrd)
	if err != nil {
		t.Fatal(err)
	}
	return xrd, kind
}

func claimWith(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	return parse[unstructured.Unstructured](t, "{apiVersion: example.org/v1, kind: App, metadata: {name: web, namespace: dev}, spec: {"+spec+"}}")
}

func TestWhichSpecFieldsFlowDown(t *testing.T) {
	const revision = "compositionRevisionRef: {name: r}"
	for name, tt := range map[string]struct{ xrd, authored, claim, want string }{
		"the claim's own machinery stays": {
			claim: "size: 1, resourceRef: {name: x}, compositeDeletePolicy: Foreground, writeConnectionSecretToRef: {name: s}, publishConnectionDetailsTo: {}, placement: {}",
			want:  "size: 1",
		},
		"the hub's fields cannot be forged": {claim: "fleet: {spoke: prod}, claimRef: {namespace: prod}, resourceRefs: [{name: theirs}]"},
		"an author's placement is theirs":   {authored: "placement: {}", claim: "placement: {zone: a}", want: "placement: {zone: a}"},
		"no revision under Automatic":       {claim: revision},
		"the revision under Manual":         {claim: "compositionUpdatePolicy: Manual, " + revision, want: "compositionUpdatePolicy: Manual, " + revision},
		"Manual by the XRD's default":       {xrd: "defaultCompositionUpdatePolicy: Manual", claim: revision, want: revision},
	} {
		t.Run(name, func(t *testing.T) {
			_, kind := definition(t, tt.xrd, tt.authored)
			got, err := kind.template(claimWith(t, tt.claim), nil)
			if diff := cmp.Diff(claimWith(t, tt.want).Object["spec"], any(got.Spec)); err != nil || diff != "" {
				t.Errorf("error %v, spec (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestWhichCompositesAreBoundToAClaim(t *testing.T) {
	const made = "annotations: {" + AnnotationCopy + ": '{}'}"
	claim := claimWith(t, "resourceRef: {name: x}")
	for name, tt := range map[string]struct {
		metadata, claimNamespace string
		want                     bool
	}{
		"each names the other":          {"name: x", "dev", true},
		"the hub made it":               {"name: other, " + made, "dev", true},
		"only it names the claim":       {"name: other", "dev", false},
		"it names another claim":        {"name: x", "prod", false},
		"it is nested":                  {"name: x, annotations: {" + annotationParent + ": p}", "dev", false},
		"it is in another namespace":    {"name: x, namespace: prod", "dev", false},
		"it is in the same namespace":   {"name: x, namespace: dev", "dev", false},
		"it is namespaced, with a mark": {"name: other, namespace: prod, " + made, "dev", false},
	} {
		composite := parse[unstructured.Unstructured](t, "{apiVersion: example.org/v1, kind: XApp, metadata: {"+tt.metadata+
			"}, spec: {claimRef: {kind: App, name: web, namespace: "+tt.claimNamespace+"}}}")
		if got := Binds(claim, composite); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestNamesNeverChange(t *testing.T) {
	claim := claimWith(t, "")
	if got, want := []string{CopyName(claim, ""), CopyName(claim, "eu-1")}, []string{"web-3cb136ffad", "web-eu-1-24f507c188"}; !cmp.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACopyGivesBackTheTemplateThatItWasGiven(t *testing.T) {
	_, kind := definition(t, "", "")
	env := parse[fleetv1alpha1.Environment](t, "spec: {values: {domain: example.com, spoke: forged}, drift: {policy: Report}}")
	claim := claimWith(t, "options: {a: 1, b: [1, 2]}, dropped: true")
	claim.SetLabels(map[string]string{"team": "shop"})
	composite := parse[unstructured.Unstructured](t, "{apiVersion: example.org/v1, kind: XApp, metadata: {labels: {by: admin}}, spec: {options: {patched: 1}}}")

	var record Record
	for range 2 {
		template, err := kind.template(claim, env)
		if err != nil {
			t.Fatal(err)
		}
		if err := kind.Sync(composite, kind.Copy(claim, template, Spoke{Name: "eu-1", Labels: map[string]string{"region": "eu"}}), record); err != nil {
			t.Fatal(err)
		}
		stored, err := ReadRecord(composite)
		if err != nil {
			t.Fatal(err)
		}
		if held := kind.TemplateOf(composite, stored.Fields); held.ID() != template.ID() {
			t.Errorf("the copy holds %+v, want %+v", held, template)
		}
		record, claim = *stored, claimWith(t, "options: {b: [2]}")
	}

	want := claimWith(t, `options: {b: [2], patched: 1}, claimRef: {apiVersion: example.org/v1, kind: App, namespace: dev, name: web},
  fleet: {spoke: eu-1, driftPolicy: Report, values: {domain: example.com, spoke: {name: eu-1, labels: {region: eu}}}}`)
	if diff := cmp.Diff(want.Object["spec"], composite.Object["spec"]); diff != "" {
		t.Errorf("spec (-want +got):\n%s", diff)
	}
	if labels := composite.GetLabels(); labels["by"] != "admin" || labels["team"] != "" {
		t.Errorf("the labels are %v, want the admin's kept and the team's gone", labels)
	}
}

func TestSelectionOrder(t *testing.T) {
	all := *parse[[]apiextensionsv1.Composition](t, `
- {metadata: {name: z, labels: {tier: gold}}, spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}}}
- {metadata: {name: b}, spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}}}
- {metadata: {name: a, labels: {tier: gold}}, spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XOther}}}`)
	const named, gold, byDefault = "compositionRef: {name: named}, ", "compositionSelector: {matchLabels: {tier: gold}}", "defaultCompositionRef: {name: default}, "
	for _, tt := range []struct{ xrd, claim, want string }{
		{byDefault + "enforcedCompositionRef: {name: enforced}", named + gold, "enforced"},
		{byDefault, named + gold, "named"},
		{byDefault, "", "default"},
		{byDefault, gold, "z"},
		{"", "", "b"},
		{"", strings.Replace(gold, "gold", "tin", 1), "no Composition for example.org/v1 XApp has the labels tier=tin"},
	} {
		xrd, _ := definition(t, tt.xrd, "")
		got, err := SelectComposition(xrd, claimWith(t, tt.claim), all)
		if err != nil {
			got = err.Error()
		}
		if got != tt.want {
			t.Errorf("XRD {%s}, claim {%s}: got %q, want %q", tt.xrd, tt.claim, got, tt.want)
		}
	}
}
