package manifest

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestLinesOfAllDocumentsCostInLineWithTheFile(t *testing.T) {
	const n, object = 1000, `{"apiVersion": "v1", "kind": "A"}`
	for form, text := range map[string]string{
		"YAML":        strings.Repeat("--- "+object+"\n", n),
		"JSON stream": strings.Repeat(object+"\n", n),
		"JSON List":   `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Repeat(object+",\n", n-1) + object + "]}",
	} {
		docs, err := Parse("f", []byte(text))
		if err != nil || len(docs) != n {
			t.Fatal(form, len(docs), err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, order := range []func([]Document) iter.Seq2[int, Document]{slices.All[[]Document], slices.Backward[[]Document]} {
			for i, d := range order(docs) {
				if got := d.Position().Line; got != i+1 {
					t.Fatalf("%s: document %d is on line %d", form, i+1, got)
				}
			}
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
			t.Errorf("%s: took %d MiB", form, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
}

func TestAliasesAddALimitedNumberOfValues(t *testing.T) {
	doc := fmt.Sprintf("---\na: &a [%s]\nb: [%s]\n", strings.Repeat("{},", 1000), strings.Repeat("*a,", 90))
	if _, err := ParseMappings("f", []byte(strings.Repeat(doc, 10))); err == nil || !strings.Contains(err.Error(), "limit of 250000 values") {
		t.Errorf("got %v", err)
	}
}
