package xcrd

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

const definition = `
metadata: {name: xapps.example.org, labels: {a: b}}
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  defaultCompositeDeletePolicy: Foreground
  versions:
  - {name: v1alpha1, served: true, referenceable: false}
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        properties:
          spec:
            required: [placement]
            properties: {placement: {type: string}, compositionRef: {type: string}}
`

func read(t *testing.T, text string) *v1.CompositeResourceDefinition {
	xrd := &v1.CompositeResourceDefinition{}
	if err := yaml.UnmarshalStrict([]byte(text), xrd); err != nil {
		t.Fatal(err)
	}
	return xrd
}

func TestCRDsOfAnXRD(t *testing.T) {
	xrd := read(t, definition)
	composite, err := ForComposite(xrd)
	claim, claimErr := ForClaim(xrd)
	if err != nil || claimErr != nil {
		t.Fatal(err, claimErr)
	}
	fieldsOf := func(s schema) string { return strings.Join(slices.Sorted(maps.Keys(s.Properties)), " ") }
	own, offered := composite.Spec.Versions[1].Schema.OpenAPIV3Schema.Properties, claim.Spec.Versions[1].Schema.OpenAPIV3Schema.Properties
	const selection = "compositionRef compositionRevisionRef compositionRevisionSelector compositionSelector compositionUpdatePolicy "
	for _, c := range [][2]any{
		{composite.Name + " " + claim.Name, "xapps.example.org apps.example.org"},
		{string(composite.Spec.Scope + claim.Spec.Scope), "ClusterNamespaced"},
		{composite.Spec.Names.Categories[0] + " " + claim.Spec.Names.Categories[0], "composite claim"},
		{len(composite.OwnerReferences) + len(claim.OwnerReferences), 0},
		{claim.Labels["a"], "b"},
		{!claim.Spec.Versions[0].Storage && claim.Spec.Versions[1].Storage, true},
		{fieldsOf(own["spec"]), "claimRef " + selection + "environmentConfigRefs fleet placement publishConnectionDetailsTo resourceRefs writeConnectionSecretToRef"},
		{fieldsOf(offered["spec"]), "compositeDeletePolicy " + selection + "placement publishConnectionDetailsTo resourceRef writeConnectionSecretToRef"},
		{fieldsOf(offered["status"]), "axle claimConditionTypes conditions connectionDetails observedGeneration placement rollout"},
		{offered["spec"].Required[0], "placement"},
		{offered["spec"].Properties["placement"].Type, "string"},
		{offered["spec"].Properties["compositionRef"].Type, "object"},
		{string(offered["spec"].Properties["compositeDeletePolicy"].Default.Raw), `"Foreground"`},
		{string(own["spec"].Properties["compositionUpdatePolicy"].Default.Raw), `"Automatic"`},
		{*offered["metadata"].Properties["name"].MaxLength, int64(63)},
		{AuthorDefines(xrd, "spec", "placement") && !AuthorDefines(xrd, "spec", "fleet"), true},
	} {
		if c[0] != c[1] {
			t.Errorf("got %v, want %v", c[0], c[1])
		}
	}
}

func TestAnUnusableXRDSaysWhy(t *testing.T) {
	for _, c := range [][3]string{
		{"name: xapps.", "name: other.", "metadata.name"},
		{"kind: App", "kind: XApp", "spec.claimNames.kind"},
		{"referenceable: false", "referenceable: true", "exactly one version"},
		{"  group:", "  scope: Namespaced\n  group:", "spec.scope"},
		{"[placement]", "placement", "spec.versions[1].schema.openAPIV3Schema"},
	} {
		if _, err := ForComposite(read(t, strings.Replace(definition, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v", c[1], err)
		}
	}
}
