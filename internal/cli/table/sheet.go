// Package table writes tables and lines for people, in colour where they go to a terminal.
package table

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Style is how a text looks in colour. All have codes of one length, so that columns stay aligned.
type Style string

// Tones.
const (
	Plain Style = "39"
	Bold  Style = "01"
	Good  Style = "32"
	Warn  Style = "33"
	Bad   Style = "31"
)

// Cell is a text with a tone.
type Cell struct {
	Text string
	Style Style
}

// Of returns the value as fmt prints it, in the tone.
func (t Style) Of(value any) Cell { return Cell{fmt.Sprint(value), t} }

// IsTerminal reports whether a person watches what is written to out, on a screen that takes escape codes.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Coloured reports whether what is written to out should have colour.
func Coloured(out io.Writer) bool { return IsTerminal(out) && os.Getenv("NO_COLOR") == "" }

// Printer writes to a tabwriter, whose Flush reports any error.
type Printer struct {
	Out    io.Writer
	Colour bool
}

// Header writes the names of columns.
func (s Printer) Header(names ...string) {
	cells := make([]any, len(names))
	for i, name := range names {
		cells[i] = Bold.Of(name)
	}
	s.Row(cells...)
}

// Row writes one column for each value. An empty one shows as a dash.
func (s Printer) Row(values ...any) {
	texts := make([]string, len(values))
	for i, value := range values {
		cell := cellOf(value)
		cell.Text = cmp.Or(cell.Text, "-")
		texts[i] = s.render(cell)
	}
	_, _ = fmt.Fprintln(s.Out, strings.Join(texts, "\t"))
}

// Line writes the values one after the other, outside any columns.
func (s Printer) Line(values ...any) {
	var line strings.Builder
	for _, value := range values {
		line.WriteString(s.render(cellOf(value)))
	}
	_, _ = fmt.Fprintln(s.Out, line.String())
}

func cellOf(value any) Cell {
	if cell, ok := value.(Cell); ok {
		return cell
	}
	return Plain.Of(value)
}

// render blanks control characters. Messages and values come from spokes, and could otherwise break
// the table or drive the terminal.
func (s Printer) render(c Cell) string {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, c.Text)
	if !s.Colour {
		return text
	}
	return "\x1b[" + string(c.Style) + "m" + text + "\x1b[0m"
}
