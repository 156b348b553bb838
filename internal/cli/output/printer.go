package output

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

// The styles.
const (
	Plain Style = "39"
	Bold  Style = "01"
	Good  Style = "32"
	Warn  Style = "33"
	Bad   Style = "31"
)

// Cell is a text with a style.
type Cell struct {
	Text  string
	Style Style
}

// Of returns the value as fmt prints it, in the style.
func (s Style) Of(value any) Cell { return Cell{fmt.Sprint(value), s} }

// IsTerminal reports whether a person watches what is written to out, on a screen that takes escape codes.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Coloured reports whether what is written to out should have colour.
func Coloured(out io.Writer) bool { return IsTerminal(out) && os.Getenv("NO_COLOR") == "" }

// Printer writes tables and lines. It returns no errors: Out is usually a tabwriter, whose Flush does.
type Printer struct {
	Out    io.Writer
	Colour bool
}

// Header writes the names of columns.
func (p Printer) Header(names ...string) {
	cells := make([]any, len(names))
	for i, name := range names {
		cells[i] = Bold.Of(name)
	}
	p.Row(cells...)
}

// Row writes one column for each value. An empty one shows as a dash.
func (p Printer) Row(values ...any) {
	texts := make([]string, len(values))
	for i, value := range values {
		cell := cellOf(value)
		cell.Text = cmp.Or(cell.Text, "-")
		texts[i] = p.render(cell)
	}
	_, _ = fmt.Fprintln(p.Out, strings.Join(texts, "\t"))
}

// Line writes the values one after the other, outside any columns.
func (p Printer) Line(values ...any) {
	var line strings.Builder
	for _, value := range values {
		line.WriteString(p.render(cellOf(value)))
	}
	_, _ = fmt.Fprintln(p.Out, line.String())
}

func cellOf(value any) Cell {
	if cell, ok := value.(Cell); ok {
		return cell
	}
	return Plain.Of(value)
}

func (p Printer) render(c Cell) string {
	if !p.Colour {
		return Printable(c.Text)
	}
	return "\x1b[" + string(c.Style) + "m" + Printable(c.Text) + "\x1b[0m"
}

// Printable replaces control characters with spaces. Messages and values come from spokes and from
// repositories, and could otherwise break a table or drive the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// State styles a condition's status, a rollout's phase or a placement's outcome by whether it is good or bad.
func State[T ~string](word T) Cell {
	switch word {
	case "True", "Healthy", "Complete", "Placed", "Chosen":
		return Good.Of(word)
	case "False", "Unhealthy", "Undoing", "Undone", "Anchored", "Stranded":
		return Bad.Of(word)
	case "Unknown", "Progressing", "Paused", "Waiting", "Leaving":
		return Warn.Of(word)
	}
	return Plain.Of(word)
}
