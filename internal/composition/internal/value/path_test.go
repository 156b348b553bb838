package value

import (
	"reflect"
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
)

// FuzzPath compares paths with the library whose syntax they share.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a", "a.b[1].c", "a[x.y/z]", "a.b[9]", "a.n.x", "a.s.x", "a.b.c", "[0]", "new[2][1].x", "a[", "a.b[99999]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParsePath(text)
		if err != nil {
			return
		}
		object := map[string]any{"a": map[string]any{"b": []any{"x", map[string]any{"c": true}}, "n": nil, "s": "text"}}
		got, found, _ := path.Get(object)
		want, err := fieldpath.Pave(object).GetValue(text)
		if found != (err == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v (found: %v), want %v (%v)", got, found, want, err)
		}
		theirs := CopyObject(object)
		ours := path.Set(object, "set")
		if fieldpath.Pave(theirs).SetValue(text, "set") == nil && (ours != nil || !reflect.DeepEqual(object, theirs)) {
			t.Fatalf("set gave %v (%v), want %v", object, ours, theirs)
		}
	})
}
