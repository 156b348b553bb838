package compare

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestOnlyAFieldThatIsStillOursMayBeNormalised(t *testing.T) {
	const x, itemA = `{"f:x": {}}`, `{"f:x": {'k:{"name":"a"}': {".": {}, "f:name": {}, "f:v": {}}}}`
	for name, c := range map[string]struct {
		want, got, ours, theirs string
		paths                   []string
	}{
		"a quantity that the server rewrote": {"1000m", `"1"`, x, "{}", nil},
		"a version that someone rewrote":     {`"1.10"`, `"1.1"`, "{}", x, []string{"x"}},
		"an empty value that was dropped":    {`""`, "null", x, "{}", nil},
		"an empty value that was removed":    {`""`, "null", "{}", "{}", []string{"x"}},
		"a list that admission added to":     {"[a]", "[a, b]", x, "{}", nil},
		"a list that someone added to":       {"[a]", "[a, b]", "{}", x, []string{"x"}},
		"a selector with one more key":       {"{a: b}", "{a: b, c: d}", "{}", x, []string{"x"}},
		"another item in a keyed list":       {"[{name: a, v: 1}]", "[{name: b}, {name: a, v: 1}]", itemA, "{}", nil},
		"a changed item in a keyed list":     {"[{name: a, v: 1}]", "[{name: b}, {name: a, v: 2}]", "{}", itemA, []string{"x[0].v"}},
		"a second item with the same key":    {"[{name: a, v: 1}]", "[{name: a, v: 1}, {name: a, v: 2}]", "{}", itemA, []string{"x[0]"}},
	} {
		live := parse(t, `{x: `+c.got+`, metadata: {managedFields: [{manager: ours, fieldsV1: `+c.ours+`}, {manager: theirs, fieldsV1: `+c.theirs+`}]}}`)
		var paths []string
		for _, d := range (Comparison{Manager: "ours"}).Differences(parse(t, "x: "+c.want), live) {
			paths = append(paths, d.Path.String())
		}
		if !slices.Equal(paths, c.paths) {
			t.Errorf("%s: differs at %q, want %q", name, paths, c.paths)
		}
	}
}

func TestAQuantityOrADurationMayBeRespelledButNoVersion(t *testing.T) {
	for _, c := range []struct {
		want, got any
		same      bool
	}{
		{"2000m", "2", true}, {"2000m", int64(2), true}, {int64(2), "2", true}, {0.5, "500m", true}, {"500m", "0.5", true},
		{"1.5Gi", "1536Mi", true}, {"90s", "1m30s", true},
		{"1.10", "1.1", false}, {"2000m", "3", false}, {"1m", "61s", false}, {"1G", "1Gi", false}, {"a", "A", false},
	} {
		live := map[string]any{"size": c.got, "metadata": map[string]any{"managedFields": []any{
			map[string]any{"manager": "ours", "fieldsV1": map[string]any{"f:other": map[string]any{}}},
			map[string]any{"manager": "operator", "fieldsV1": map[string]any{"f:size": map[string]any{}}},
		}}}
		comparison := Comparison{Manager: "ours", Respelled: func(Difference) bool { return true }}
		if same := len(comparison.Differences(map[string]any{"size": c.want}, live)) == 0; same != c.same {
			t.Errorf("%#v and %#v count as the same: %t", c.want, c.got, same)
		}
	}
}

func TestASubsetComparesIntegersExactly(t *testing.T) {
	const large = int64(1) << 53
	for _, c := range []struct {
		a, b any
		same bool
	}{
		{large, large + 1, false}, {-large, -large - 1, false}, {large + 1, large + 1, true},
		{int64(2), 2.0, true}, {int64(2), 2.5, false}, {2.5, 2.5, true},
		// A float has lost the last digit already, so writing it again would not remove the difference.
		{large + 1, float64(large), true},
	} {
		for _, s := range []Subset{{}, {BuiltIn: true}, {UnorderedLists: true}} {
			a, b := map[string]any{"ids": []any{c.a}}, map[string]any{"ids": []any{c.b}}
			if s.Holds(a, b) != c.same || s.Holds(b, a) != c.same {
				t.Errorf("%+v: %T %[2]v and %T %[3]v count as the same: want %t", s, c.a, c.b, c.same)
			}
		}
	}
}
