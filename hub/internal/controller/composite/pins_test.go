package composite

import (
	"context"
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/render"
)

// lookups finds nothing, and keeps what it was asked.
type lookups []render.Selector

func (q *lookups) Resources(_ context.Context, s render.Selector) ([]*unstructured.Unstructured, error) {
	*q = append(*q, s)
	return nil, nil
}

func TestALookupThatMayHoldASecretIsNotPinned(t *testing.T) {
	const step = `step: a, functionRef: {name: function-patch-and-transform}, input: {resources: [{name: w, base: {apiVersion: v1, kind: ConfigMap}}]}`
	selecting := func(config string) string {
		return `environment: {policy: {resolution: Optional}, environmentConfigs: [` + config + `]}, pipeline: [{` + step + `}]`
	}
	for spec, whenWithheld := range map[string]bool{
		selecting(`{ref: {name: c}}`): true,
		selecting(`{type: Selector, selector: {mode: Multiple, matchLabels: [{key: k, type: Value, value: v}]}}`):                                                                  true,
		selecting(`{type: Selector, selector: {mode: Multiple, matchLabels: [{key: k, valueFromFieldPath: spec.token}]}}`):                                                         false,
		`pipeline: [{requirements: {requiredResources: [{requirementName: r, apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, name: c}]}, ` + step + `}]`: false,
	} {
		for annotations, want := range map[string]bool{"": true, `state.axle.dev/withheld: '["spec.token"]'`: whenWithheld} {
			var composition v1.CompositionSpec
			composite, asked := &unstructured.Unstructured{}, &lookups{}
			if err := errors.Join(yaml.Unmarshal([]byte(`{compositeTypeRef: {apiVersion: example.org/v1, kind: X}, `+spec+`}`), &composition),
				yaml.Unmarshal([]byte(`{apiVersion: example.org/v1, kind: X, metadata: {name: x, annotations: {`+annotations+`}}, spec: {token: planted}}`), composite)); err != nil {
				t.Fatal(err)
			}
			program, err := render.Compile("c", &composition)
			if err != nil {
				t.Fatal(err)
			}
			result, err := program.Render(t.Context(), render.Input{Composite: composite, Lookup: asked})
			if err != nil || len(*asked) != 1 {
				t.Fatalf("%s asked %v: %v", spec, *asked, err)
			}
			pin := newPin{public: (*asked)[0].Public}
			if pin.isKept(result, false) != want || pin.isKept(nil, false) || pin.isKept(nil, true) && !want {
				t.Errorf("%s with {%s}: the lookup is pinned: %t", spec, annotations, !want)
			}
		}
	}
}
