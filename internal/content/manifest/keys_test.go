package manifest

import (
	"errors"
	"strings"
	"testing"
)

func TestRepeatedKeysAreRefused(t *testing.T) {
	const separator = `: is a "---" missing between two resources?`
	for name, c := range map[string]struct{ text, want string }{
		"no separator":         {clean + clean, `f:9: repeated key "apiVersion", first on line 1` + separator},
		"no separator, CRLF":   {strings.ReplaceAll(clean+clean, "\n", "\r\n"), `f:9: repeated key "apiVersion", first on line 1` + separator},
		"kind comes later":     {"data: {}\nkind: A\ndata: {}\nkind: B", `f:3: repeated key "data", first on line 1` + separator},
		"no dash":              {"items:\n- kind: A\n  kind: B", `f:3: repeated key "kind", first on line 2: is the "-" of a list item missing, or a "---" between two resources?`},
		"nested":               {"a:\n- b:\n    c: hunter2\n    c: hunter2", `f:4: repeated key "c", first on line 3`},
		"later document":       {"a: 1\n---\n---\na: 1\na: 2", `f:5: repeated key "a", first on line 4`},
		"flow":                 {"a: {b: 1, b: 2}", `f:1: repeated key "b", first on line 1`},
		"quoted once":          {"a: 1\n'a': 2", `f:2: repeated key "a", first on line 1`},
		"two words for true":   {"on: 1\nYes: 2", `f:2: repeated key "true", first on line 1`},
		"two forms of one":     {"1: a\n0x1: b", `f:2: repeated key "1", first on line 1`},
		"alias as a key":       {"&k a: 1\n*k : 2", `f:2: repeated key "a", first on line 1`},
		"in a merged mapping":  {"<<: {a: 1, a: 2}", `f:1: repeated key "a", first on line 1`},
		"beside a merge":       {"<<: {a: 1}\na: 2\na: 3", `f:3: repeated key "a", first on line 2`},
		"JSON":                 {"{\"a\": [{\"b\": \"\\/\",\n\"\\u0062\": 2}]}", `f:2: repeated key "b", first on line 1`},
		"second JSON document": {"{\"a\": 1}\n{\"a\": {},\n\n\"a\": 2}", `f:4: repeated key "a", first on line 2`},
	} {
		if _, err := Read("f", strings.NewReader(c.text)); !errors.Is(err, ErrRepeatedKey) || err.Error() != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
		if _, err := ParseMappings("f", []byte(c.text)); err != nil {
			t.Errorf("%s: the lenient reader says %v", name, err)
		}
	}
}

func TestKeysThatOnlyLookRepeated(t *testing.T) {
	for name, text := range map[string]string{
		"merge with an override": "base: &b {a: 1}\nm:\n  <<: *b\n  a: 2",
		"two merges":             "a: &a {x: 1}\nb: &b {x: 2}\nm:\n  <<: *a\n  <<: *b\no: {<<: [*a, *b]}",
		"siblings":               "a: {x: 1}\nb: [{x: 1}, {x: 1}, x, x]\nx: x",
		"another case":           "a: 1\nA: 2",
		"quoted words":           "'on': 1\n'yes': 2",
		"text":                   "a: |\n  b: 1\n  b: 2",
		"JSON":                   `{"a": "a", "b": ["a", "a", {"a": 1}, {"a": 1}], "c": {"c": null}} {"a": 1}`,
	} {
		if _, err := ParseMappingsStrict("f", []byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyACompositionsSecondPatchesCanBeAWarning(t *testing.T) {
	const composition = "apiVersion: v1\nkind: Composition\nspec:\n  resources:\n  - base: {}\n    patches: []\n    patches: []\n"
	var warnings []error
	reader := Reader{Warn: func(err error) { warnings = append(warnings, err) }}
	if _, err := reader.Read("f", strings.NewReader(composition)); err != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0].Error(), `f:7: repeated key "patches"`) {
		t.Errorf("got %v, and the warnings %v", err, warnings)
	}
	if _, err := Read("f", strings.NewReader(composition)); !errors.Is(err, ErrRepeatedKey) {
		t.Errorf("with nobody to warn: got %v", err)
	}
	for _, text := range []string{
		composition + "    base: {}\n",
		composition + composition,
		composition + "  patches: []\n  patches: []\n",
		strings.Replace(composition, "Composition", "Other", 1),
	} {
		if _, err := reader.Read("f", strings.NewReader(text)); !errors.Is(err, ErrRepeatedKey) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzStrictRefusesOnlyWhatLosesAValue(f *testing.F) {
	for _, seed := range []string{clean, clean + clean, asJSON, "a: &a {b: 1} # c\nd: {<<: *a, b: 2}\n---\n- e"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := ParseValue("f", data); err != nil {
			return
		}
		if _, err := ParseValueStrict("f", data); err != nil && !errors.Is(err, ErrRepeatedKey) && !errors.Is(err, ErrNeedsQuotes) {
			t.Fatal(err)
		}
	})
}
