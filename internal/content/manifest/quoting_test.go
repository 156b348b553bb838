package manifest

import (
	"errors"
	"strings"
	"testing"
)

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"

func withPassword(written string) string {
	return secretHead + "stringData:\n  user: é\n  password: " + written + "\n  last: x\n"
}

// readers are in order of strictness: what one refuses, the later ones refuse too.
var readers = []func(text string) ([]Document, error){
	valueLost:      func(text string) ([]Document, error) { return Parse("f", []byte(text)) },
	valueTruncated: func(text string) ([]Document, error) { return ParseStrict("f", []byte(text)) },
	valueAmbiguous: func(text string) ([]Document, error) {
		docs, err := ParseStrict("f", []byte(text))
		if err == nil {
			err = docs[0].CheckSecretValues()
		}
		return docs, err
	},
}

func TestPasswordsThatYAMLWouldChangeAreRefused(t *testing.T) {
	for written, c := range map[string]struct {
		from  strictness
		cause string
	}{
		"!Hunter2":          {valueLost, "tag"},
		"!Hunter2 b":        {valueLost, "tag"},
		"!!Hunter2":         {valueLost, "tag"},
		"!<Hunter2>":        {valueLost, "tag"},
		"!":                 {valueLost, "tag"},
		"!!int Hunter2":     {valueLost, "tag"},
		"!!binary Hunter2!": {valueLost, "tag"},
		"! Hunter2":         {valueTruncated, "tag"},
		"!!str Hunter2":     {valueAmbiguous, "tag"},
		"&Hunter2":          {valueLost, "anchor"},
		"&Hunter2 b":        {valueTruncated, "anchor"},
		"*Hunter2":          {valueLost, "alias"},
		"#Hunter2":          {valueLost, "comment"},
		"# Hunter2":         {valueAmbiguous, "comment"},
		"é #Hunter2":        {valueTruncated, "comment"},
		"Hunter2\t# b":      {valueAmbiguous, "comment"},
		"Hunter2\n    b":    {valueAmbiguous, "next line"},
		"":                  {valueAmbiguous, "missing"},
		"null":              {valueAmbiguous, "null"},
		"~":                 {valueAmbiguous, "null"},
		"0123":              {valueAmbiguous, "number"},
		"1e3":               {valueAmbiguous, "number"},
		"0x4711":            {valueAmbiguous, "number"},
		".inf":              {valueLost, "number"},
		"yes":               {valueAmbiguous, "true or false"},
		"[Hunter2]":         {valueAmbiguous, "list or mapping"},
		"{Hunter2}":         {valueAmbiguous, "list or mapping"},
		"{{Hunter2}}":       {valueLost, "for a key"},
		">":                 {valueAmbiguous, "block"},
		"|-":                {valueAmbiguous, "block"},
		"!a!Hunter2":        {valueLost, "need quotes"},
		"&Hunter2$":         {valueLost, "need quotes"},
		"@Hunter2":          {valueLost, "need quotes"},
		"%Hunter2":          {valueLost, "need quotes"},
		">Hunter2":          {valueLost, "need quotes"},
		"[Hunter2":          {valueLost, "need quotes"},
		"Hunter2: b":        {valueLost, "need quotes"},
		"- Hunter2":         {valueLost, "need quotes"},
		`"Hunter2\qb"`:      {valueLost, "need quotes"},
		"'Hunter2'b":        {valueLost, "need quotes"},
		"{Hunter2, !a b}":   {valueLost, "tag"},
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			for level, read := range readers {
				_, err := read("\ufeff" + strings.ReplaceAll(withPassword(written), "\n", lineEnd))
				if strictness(level) < c.from {
					if err != nil {
						t.Errorf("%q at strictness %d: %v", written, level, err)
					}
					continue
				}
				if err == nil {
					t.Errorf("%q is accepted at strictness %d", written, level)
					continue
				}
				said := err.Error()
				if !strings.Contains(said, "value of password") || !strings.Contains(said, c.cause) || !strings.Contains(said, "f:6:") && !strings.Contains(said, "line 6") || strings.Contains(said, "Hunter") {
					t.Errorf("%q at strictness %d: got %q, want the key, line 6 and %q", written, level, said, c.cause)
				}
			}
		}
	}
}

func TestPasswordsThatAreReadAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		`""`: "", "''": "", "'!a #b'": "!a #b", `"&a" # note`: "&a", "a#b!&*": "a#b!&*", "a b  ": "a b", "a,b:c": "a,b:c",
		"2020-01-02": "2020-01-02", "|\n    #a\n    !b": "#a\n!b\n", "\n    a": "a",
	} {
		docs, err := readers[valueAmbiguous](withPassword(written))
		if err != nil {
			t.Errorf("%q: %v", written, err)
		} else if got := docs[0].Object["stringData"].(map[string]any)["password"]; got != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
	}
	for _, text := range []string{
		secretHead + "data:\n  a: Yg== #note\n",
		secretHead + "stringData: {a: b, c: d} #note\n",
		`{"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "!b #c"}}`,
	} {
		if _, err := readers[valueAmbiguous](text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSwallowingIsFoundWhereverASecretStands(t *testing.T) {
	for name, text := range map[string]string{
		"in an Object":   "apiVersion: v1\nkind: Object\nspec:\n  manifest:\n    kind: Secret\n    stringData:\n      a: #Hunter2\n",
		"in a List":      "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, data: {a: &Hunter2 }}",
		"after a comma":  secretHead + "stringData: {a: b,Hunter2}",
		"without a key":  secretHead + "stringData: {a:Hunter2}",
		"a tag anywhere": clean + "---\napiVersion: v1\nkind: App\nspec:\n  args: [!Hunter2 x]",
	} {
		if _, err := ParseStrict("f", []byte(text)); !errors.Is(err, ErrNeedsQuotes) || strings.Contains(err.Error(), "Hunter2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := ParseValue("values.yaml", []byte("db:\n  password: !Hunter2")); !errors.Is(err, ErrNeedsQuotes) {
		t.Errorf("in a chart's values: got %v", err)
	}
	if _, err := ParseValueStrict("kustomization.yaml", []byte("secretGenerator:\n- literals:\n  - a=b #Hunter2")); !errors.Is(err, ErrNeedsQuotes) {
		t.Errorf("in a generator's literal: got %v", err)
	}
	if _, err := ParseStrict("f", []byte("Resources:\n  a: !Ref b")); !errors.Is(err, ErrNotResource) {
		t.Errorf("another tool's file: got %v", err)
	}
}

func TestAnAliasIsSoundInGitAndRefusedForSealing(t *testing.T) {
	for _, text := range []string{
		secretHead + "stringData:\n  a: &p b\n  c: *p\n",
		secretHead + "x: &p {a: b}\nstringData: *p\n",
		secretHead + "x: &p {a: b}\nstringData: {<<: *p}\n",
	} {
		if _, err := readers[valueTruncated](text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
		if _, err := readers[valueAmbiguous](text); err == nil {
			t.Errorf("%q can be sealed", text)
		}
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		secretHead + "stringData:\n  a: |\n  Hunter2: b\n  Hunter2: c\n":  "f:7: repeated key (redacted), first on line 6",
		`{"kind": "Secret", "data": {"a": {"Hunter2": 1, "Hunter2": 1}}}`: "f:1: repeated key (redacted)",
		"password: {Hunter2,Hunter2}":                                     "f:1: repeated key (redacted)",
		secretHead + secretHead:                                           `f:4: repeated key "apiVersion"`,
		"a: &Hunter2 [*Hunter2]":                                          "value contains itself",
		"a:\n- *Hunter2":                                                  "f:2: a value is a YAML alias",
		"a: b\n[Hunter2]: c":                                              "f:2: a value has a list or a mapping for a key",
		"a: {4711: a, '4711': b}":                                         "ambiguous",
		"a: |\n  Hunter2: @b\n c: d":                                      "did not find expected key",
	} {
		_, err := ParseValueStrict("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Hunter2") || strings.Contains(err.Error(), "4711") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
