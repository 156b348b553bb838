package render

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

func TestMain(m *testing.M) {
	// The command line, which is read later, can give another seed.
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "500") != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// holds renders and checks what must be true of any Composition.
func holds(t fatal, p *Program, in Input) *Plan {
	snapshot := func() string { return fmt.Sprint(in.Composite, in.Observed[0].Resource, in.Observed[1].Resource) }
	before := snapshot()
	result, renderErr := p.Render(context.Background(), in)
	var plan *Plan
	if result != nil {
		plan, _ = p.Finish(in, result)
	}
	if after := snapshot(); after != before {
		t.Fatalf("the input changed from %s to %s", before, after)
	}
	if plan == nil {
		return nil
	}
	accounted := len(plan.Keep) + len(plan.Prune)
	for _, r := range plan.Resources {
		if _, err := json.Marshal(r.Object.DeepCopy()); err != nil || r.Object.GetName() == "" {
			t.Fatalf("%v cannot be applied: %v", r.Object, err)
		}
		if r.Existing != nil {
			accounted++
		}
	}
	if accounted != len(in.Observed) || renderErr != nil && len(plan.Prune) > 0 {
		t.Fatalf("the plan %+v, with the error %v, misplaces an observed resource", plan, renderErr)
	}
	return plan
}

func anyInput(t fatal, spec string) Input {
	return Input{Composite: composite(t, spec), Observed: []Observed{existing(t, "w", "spec: {"+spec+"}"), existing(t, "gone", "")}}
}

func TestAnyPatchesGiveASoundAndRepeatablePlan(t *testing.T) {
	values := rapid.SampledFrom([]string{`null`, `1`, `-2.5`, `1e300`, `a`, `""`, `true`, `"[1]"`, `"null"`, `[]`, `{}`, `[1, [a], {a: b}]`, `{a: {b: [1]}, b: null}`})
	paths := rapid.SampledFrom([]string{"spec", "spec.a", "spec.b", "spec.a.a", "spec.a[0]", "spec.b[2].a", "spec.a[*]", "spec[*].a", "metadata", "metadata.name",
		"metadata.labels", "metadata.labels.a", "metadata.ownerReferences", "status.conditions", "kind", "[0]"})
	types := rapid.SampledFrom([]string{"FromCompositeFieldPath", "ToCompositeFieldPath", "FromEnvironmentFieldPath", "ToEnvironmentFieldPath"})
	policies := rapid.SampledFrom([]string{"", "fromFieldPath: Required", "toFieldPath: MergeObjects", "toFieldPath: ForceMergeObjectsAppendArrays", "toFieldPath: MergeObjectsAppendArrays"})
	transforms := rapid.SampledFrom([]string{"", "", "", "", "", arithmetic("type: Multiply, multiply: 9000000000000000000"), arithmetic("type: ClampMin, clampMin: 1"),
		str(`type: Format, fmt: "%v"`), str("type: Convert, convert: FromBase64"), str("type: Join, join: {separator: é}"), `{type: map, map: {a: [1]}}`,
		convert("toType: int"), convert("toType: array, format: json"), convert("toType: object, format: json"), convert("toType: float64, format: quantity")})
	patch := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf(`{type: %s, fromFieldPath: %q, toFieldPath: %q, policy: {%s}, transforms: [%s]}`,
			types.Draw(t, "type"), paths.Draw(t, "from"), paths.Draw(t, "to"), policies.Draw(t, "policy"), transforms.Draw(t, "transform"))
	})
	rapid.Check(t, func(t *rapid.T) {
		fields := func() string { return "a: " + values.Draw(t, "a") + ", b: " + values.Draw(t, "b") }
		resources := `{name: w, base: {apiVersion: example.org/v1, kind: Widget, spec: {` + fields() + `}}, patches: [` + strings.Join(rapid.SliceOfN(patch, 1, 4).Draw(t, "patches"), ",") + `]}`
		in := anyInput(t, fields())
		for _, spec := range modes {
			p := mustCompile(t, spec(resources))
			if first, second := holds(t, p, in), holds(t, p, in); !reflect.DeepEqual(first, second) {
				t.Fatalf("two renders differ: %+v and %+v", first, second)
			}
		}
	})
}

func FuzzComposition(f *testing.F) {
	for _, spec := range benchmarkSpecs() {
		f.Add(spec)
	}
	f.Add(legacy(transformed(str(`type: Regexp, regexp: {match: "(a)", group: 1}`) + "," + convert("toType: float64, format: quantity"))))
	f.Add(`environment: {defaultData: {a: 1}, environmentConfigs: [{type: Selector, selector: {mode: Multiple, maxMatch: 1, matchLabels: [{key: a, valueFromFieldPath: spec.v}]}}]}, ` + legacy(transformed("")))
	f.Fuzz(func(t *testing.T, text string) {
		var spec v1.CompositionSpec
		if yaml.Unmarshal([]byte(`{compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}, `+text+`}`), &spec) != nil {
			return
		}
		if p, err := Compile("fuzz", &spec); err == nil {
			holds(t, p, anyInput(t, "v: a, size: small, replicas: 2, image: i"))
		}
	})
}
