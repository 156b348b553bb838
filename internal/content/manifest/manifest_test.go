package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const clean = `apiVersion: v1
kind: A
data:
  text: |
    é/😀
  list:
  - 1
  - half: 0.5
`

const asJSON = `{"apiVersion": "v1", "kind": "A",
	"data": {"text": "\u00e9\/\ud83d\ude00\n", "list": [1, {"half": 0.5}]}}`

func objects(t *testing.T, text string) (all []map[string]any) {
	t.Helper()
	docs, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range docs {
		all = append(all, d.Object)
	}
	return all
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	want := []map[string]any{{"apiVersion": "v1", "kind": "A", "data": map[string]any{"text": "é/😀\n", "list": []any{int64(1), map[string]any{"half": 0.5}}}}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll("---\n"+clean, "\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n---\nnull\n",
		"JSON":            "\ufeff" + asJSON,
		"List":            `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + `]} {"apiVersion": "v1", "kind": "List", "items": null}`,
		"typed list":      `{"apiVersion": "v1", "kind": "AList", "items": [` + strings.Replace(asJSON, `"apiVersion": "v1", "kind": "A",`, "", 1) + `]}`,
		"no last newline": "apiVersion: v1\nkind: A\ndata:\n  list: [1, half: 0.5]\n  text: |\n    é/😀",
		"a key twice":     "kind: B\n" + clean,
	} {
		if diff := cmp.Diff(want, objects(t, text)); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestValuesAreThoseOfKubernetes(t *testing.T) {
	const text = "apiVersion: v1\nkind: AllowList\nl: [yes, 'no', 010, 0x1f, 1.0, 1e3, 2020-01-02, ~, 18446744073709551615]\nbase: &b {1: a, on: b}\nm: {<<: *b, c: d}\n"
	got, _ := json.Marshal(objects(t, text)[0])
	want, _ := yaml.YAMLToJSON([]byte(text))
	var a, b any
	if err := errors.Join(json.Unmarshal(got, &a), json.Unmarshal(want, &b)); err != nil || !cmp.Equal(a, b) {
		t.Errorf("got %s, want %s (%v)", got, want, err)
	}
}

func TestPositions(t *testing.T) {
	docs, err := Parse("f", []byte("---\n---\n"+clean+"---\napiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: B\n"))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(docs[0].Position(), docs[0].PositionOf("data.list[1].half"), docs[0].PositionOf("data.absent.deeper"), docs[1].Position(), docs[1].PositionOf("kind"))
	if want := "f:3 f:10 f:5 f:15 f:16"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		clean + "---\nkind: B\n": "f:10: not a Kubernetes resource: it has no apiVersion",
		"- a":                    "f:1: not a Kubernetes resource",
		"a: b\n\tc: d":           "f:2: invalid YAML",
		"a: caf\xe9":             "UTF-8",
		"a:\n\tb: c":             "line 2 is indented with a tab",
		"a:\u00a0b\nc: d":        "line 1 has a non-breaking space",
		"a: .inf":                "JSON has no number",
		"{1: a, '1': b}":         "ambiguous",
		bomb:                     "excessive aliasing",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 50) + "]": "aliases expand",
		"a: " + strings.Repeat("x", maxDocumentBytes):                                      "document 1 is larger than the limit",
		strings.Repeat("\n", MaxFileBytes+1):                                               "larger than the limit of 32 MiB",
	} {
		if _, err := Read("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestFoldersGiveOnlyManifests(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"a.yml": {}, "b/c.JSON": {}, "README.md": {}, ".git/d.yaml": {}, ".e.yaml": {}}); err != nil {
		t.Fatal(err)
	}
	got, err := Files(dir, filepath.Join(dir, "README.md"))
	if want := []string{filepath.Join(dir, "a.yml"), filepath.Join(dir, "b", "c.JSON"), filepath.Join(dir, "README.md")}; err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{clean, asJSON, "apiVersion: v1\nkind: List\nitems: [&a {apiVersion: v1, kind: A}, *a]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		docs, err := Parse("f", data)
		if _, placed := errors.AsType[*Error](err); err != nil && !placed {
			t.Fatalf("the error has no position: %v", err)
		}
		for _, d := range docs {
			if _, err := json.Marshal(d.DeepCopy().Object); err != nil || d.PositionOf("data.list[1]").File != "f" {
				t.Fatalf("%v: %v", d.Object, err)
			}
		}
	})
}
