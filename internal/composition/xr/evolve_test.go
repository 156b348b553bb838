package xr

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// evolved is an XRD whose referenceable version is v2.
func evolved(t *testing.T, servesV1, specFields string) (*apiextensionsv1.CompositeResourceDefinition, Kind) {
	t.Helper()
	xrd := parse[apiextensionsv1.CompositeResourceDefinition](t, `{metadata: {name: xapps.example.org}, spec: {group: example.org,
  names: {kind: XApp, plural: xapps}, claimNames: {kind: App, plural: apps}, versions: [{name: v1, served: `+servesV1+`},
  {name: v2, served: true, referenceable: true, schema: {openAPIV3Schema: {properties: {spec: {properties: {`+specFields+`}}}}}}]}}`)
	kind, err := KindOf(xrd)
	if err != nil {
		t.Fatal(err)
	}
	return xrd, kind
}

// give syncs the composite, and returns the fields that it then has from its claim.
func give(t *testing.T, kind Kind, composite *unstructured.Unstructured, template Template, before Fields) Fields {
	t.Helper()
	if err := kind.Sync(composite, kind.Copy(claimWith(t, ""), template, Spoke{}), Record{Fields: before}); err != nil {
		t.Fatal(err)
	}
	record, err := ReadRecord(composite)
	if err != nil {
		t.Fatal(err)
	}
	return record.Fields
}

func TestAnEarlierSpecSettlesUnderALaterSchema(t *testing.T) {
	const list = "list: {type: array, items: {type: object, properties: {a: {type: string}, b: {type: string, default: filled}}}}"
	for name, tt := range map[string]struct{ schema, earlier, stored, rendered string }{
		"a removed field":         {"a: {type: string}", "a: x, gone: {deep: z}", "a: x", "a: x, gone: {deep: z}"},
		"one in an object":        {"o: {type: object, properties: {a: {type: string}}}", "o: {a: x, gone: z}", "o: {a: x}", "o: {a: x, gone: z}"},
		"one in a list":           {list, "list: [{b: x, gone: z}]", "list: [{b: x}]", "list: [{b: x, gone: z}]"},
		"a new default":           {"a: {type: string, default: filled}", "", "a: filled", "a: filled"},
		"a new default in a list": {list, "list: [{a: x}]", "list: [{a: x, b: filled}]", "list: [{a: x, b: filled}]"},
	} {
		t.Run(name, func(t *testing.T) {
			_, kind := evolved(t, "true", tt.schema)
			spec := func(text string) map[string]any { return field.Map(claimWith(t, text).Object, "spec") }
			composite, earlier := &unstructured.Unstructured{Object: map[string]any{}}, Template{Spec: spec(tt.earlier)}
			fields := give(t, kind, composite, earlier, nil)
			check := func(when string) {
				t.Helper()
				for want, got := range map[*string]*unstructured.Unstructured{&tt.stored: composite, &tt.rendered: WithRemovedFields(composite)} {
					authored := field.Map(got.DeepCopy().Object, "spec")
					delete(authored, "claimRef")
					delete(authored, "compositionUpdatePolicy")
					if diff := cmp.Diff(spec(*want), authored); diff != "" {
						t.Errorf("%s (-want +got):\n%s", when, diff)
					}
				}
			}
			check("at first")
			first := composite.DeepCopy()
			if give(t, kind, composite, earlier, fields); !cmp.Equal(first, composite) {
				t.Errorf("it would be written again:\n%s", cmp.Diff(first, composite))
			}
			fields = give(t, kind, composite, kind.TemplateOf(composite, fields), fields)
			check("once held")
			if give(t, kind, composite, Template{}, fields); composite.GetAnnotations()[AnnotationRemovedFields] != "" {
				t.Error("the removed fields outlast the spec that had them")
			}
		})
	}
}

func TestAClaimRefKeepsItsVersionWhileThatIsServed(t *testing.T) {
	for servesV1, want := range map[string]string{"true": "example.org/v1", "false": "example.org/v2"} {
		_, kind := evolved(t, servesV1, "")
		composite := claimWith(t, "claimRef: {apiVersion: example.org/v1}")
		if give(t, kind, composite, Template{}, nil); field.Text(composite.Object, "spec", "claimRef", "apiVersion") != want {
			t.Errorf("the spec is %v, want a claimRef of %s", composite.Object["spec"], want)
		}
	}
}

func TestSelectionPrefersTheReferenceableVersionAndTakesAnother(t *testing.T) {
	all := *parse[[]apiextensionsv1.Composition](t, `[
  {metadata: {name: a}, spec: {compositeTypeRef: {apiVersion: other.org/v2, kind: XApp}}},
  {metadata: {name: b}, spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}}},
  {metadata: {name: c}, spec: {compositeTypeRef: {apiVersion: example.org/v2, kind: XApp}}}]`)
	xrd, _ := evolved(t, "true", "")
	for n, want := range map[int]string{1: "", 2: "b", 3: "c"} {
		if got, _ := SelectComposition(xrd, claimWith(t, ""), all[:n]); got != want {
			t.Errorf("of the first %d it selects %q, want %q", n, got, want)
		}
	}
	xrd.Spec.Conversion = parse[apiextensionsv1.CompositeResourceDefinitionSpec](t, "conversion: {strategy: Webhook}").Conversion
	if got, err := SelectComposition(xrd, claimWith(t, ""), all[:2]); err == nil {
		t.Errorf("with a conversion webhook it selects %s, which is for another schema", got)
	}
}

func TestThePauseAnnotationIsNoPartOfAChange(t *testing.T) {
	_, kind := evolved(t, "true", "")
	claim := claimWith(t, "")
	claim.SetAnnotations(map[string]string{keys.AnnotationPaused: "false"})
	if template, err := kind.template(claim, nil); err != nil || len(template.Annotations) > 0 {
		t.Errorf("the annotations %v flow down, with the error %v", template.Annotations, err)
	}
}
