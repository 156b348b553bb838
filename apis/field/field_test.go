package field

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestAPathIsReadInEverySpellingAndPrintedInOne(t *testing.T) {
	for text, want := range map[string]string{
		"spec.containers[*].image":     "spec.containers[*].image",
		".spec.containers.0":           "spec.containers[0]",
		`metadata.labels["a.io/name"]`: "metadata.labels[a.io/name]",
		"data[key]":                    "data.key",
	} {
		path, err := Parse(text)
		if again, _ := Parse(path.String()); err != nil || path.String() != want || !slices.Equal(path, again) {
			t.Errorf("%s gives %s, %v", text, path, err)
		}
	}
	for _, text := range []string{"", "/spec/replicas", "a..b", "a.", "a[b", "a[b]c", "a]"} {
		if path, err := Parse(text); err == nil {
			t.Errorf("%q gives %s, want an error", text, path)
		}
	}
}

func TestAPatternCoversWhatIsBelowItAndTouchesWhatIsAbove(t *testing.T) {
	patterns := Patterns{{"a", Wildcard, "c"}}
	for text, want := range map[string][2]bool{"a.b.c": {true, true}, "a[0].c.d": {true, true}, "a.b": {false, true}, "a.b.x": {false, false}} {
		path, _ := Parse(text)
		if got := [2]bool{patterns.Cover(path), patterns.Touch(path)}; got != want {
			t.Errorf("%s: covered and touched are %v, want %v", text, got, want)
		}
	}
}

func TestPutMakesMapsButNoListItems(t *testing.T) {
	for _, c := range []struct {
		path  Path
		value any
		want  string
	}{
		{Path{"m", "k"}, "v", `{"l":["a","b"],"m":{"k":"v"}}`},
		{Path{"m", "k"}, nil, `{"l":["a","b"]}`},
		{Path{"l", "1"}, "v", `{"l":["a","v"]}`},
		{Path{"l", "2"}, "v", `{"l":["a","b"]}`},
		{Path{"l", "0"}, nil, `{"l":["b"]}`},
	} {
		object := map[string]any{"l": []any{"a", "b"}}
		Put(object, c.value, c.path...)
		if got, _ := json.Marshal(object); string(got) != c.want {
			t.Errorf("putting %v at %s gives %s, want %s", c.value, c.path, got, c.want)
		}
	}
}
