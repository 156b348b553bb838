package output

import (
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
)

func render(t *testing.T, colour bool) string {
	t.Helper()
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	p := Printer{table, colour}
	p.Header("NAME", "STATE", "MESSAGE")
	p.Row("a", Bad.Of("False"), "two\nlines\tand \x1b[2J")
	p.Row(Good.Of("longer"), "", 3)
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestColumnsAlignWithAndWithoutColourAndTextStaysText(t *testing.T) {
	const want = "NAME    STATE  MESSAGE\na       False  two lines and  [2J\nlonger  -      3\n"
	if got := render(t, false); got != want {
		t.Errorf("without colour:\n%s\nwant:\n%s", got, want)
	}
	coloured := render(t, true)
	if got := regexp.MustCompile("\x1b\\[[0-9]+m").ReplaceAllString(coloured, ""); got != want || !strings.Contains(coloured, "\x1b[31mFalse") {
		t.Errorf("with colour: %q", coloured)
	}
}
