package manifest

import (
	"bytes"
	"testing"
)

func TestAnOutlineKeepsLinesAndNoValues(t *testing.T) {
	docs, err := Parse("f", []byte("---\napiVersion: v1\nkind: A\nfirst: &a\n  key: hunter2\nlist:\n- 1\n- *a\n- deep:\n    er: 2\n"))
	if err != nil {
		t.Fatal(err)
	}
	outline := docs[0].Outline(100)
	if bytes.Contains(outline, []byte("hunter2")) {
		t.Error("the outline holds a value")
	}
	for _, path := range []string{"", "kind", "first.key", "list[1]", "list[1].key", "list[2].deep.er", "list[7]", "absent.field"} {
		if got, want := (Document{File: "f"}).WithOutline(outline).PositionOf(path), docs[0].PositionOf(path); got != want {
			t.Errorf("%s is at %s, want %s", path, got, want)
		}
	}
	if got := (Document{}).WithOutline(docs[0].Outline(5)).PositionOf("list[2].deep.er"); got.Line != 6 {
		t.Errorf("past the limit a field is on line %d, want its parent's", got.Line)
	}
}
