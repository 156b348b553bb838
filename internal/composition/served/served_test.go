package served

import (
	"testing"

	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

func TestTheCRDTellsTheSpecFromBeforeAnEditThatWaits(t *testing.T) {
	xrd := func(composition, field string) *v1.CompositeResourceDefinition {
		parsed := &v1.CompositeResourceDefinition{}
		if err := yaml.UnmarshalStrict([]byte(`{metadata: {name: xnotes.example.org}, spec: {group: example.org, names: {kind: XNote, plural: xnotes},
  defaultCompositionRef: {name: `+composition+`}, versions: [{name: v1, served: true, referenceable: true,
    schema: {openAPIV3Schema: {properties: {spec: {properties: {`+field+`: {type: string}}}}}}}]}}`), parsed); err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	earlier := xrd("old", "text")
	crd, err := xcrd.ForComposite(earlier)
	if err != nil || RecordSettings(crd, earlier) != nil {
		t.Fatal(err)
	}
	for name, latest := range map[string]*v1.CompositeResourceDefinition{"no edit": earlier, "a setting": xrd("new", "text"), "a field": xrd("new", "other")} {
		got, err := FromCRD(crd, latest)
		if err != nil || got.Spec.DefaultCompositionRef.Name != "old" || !xcrd.AuthorDefines(got, "spec", "text") || xcrd.AuthorDefines(got, "spec", "other") {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
	}
}
