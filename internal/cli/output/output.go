// Package output prints the results of commands. Format is the flag -o, and chooses between JSON, YAML
// and text. Printer writes the text as tables and lines, in colour on a terminal.
package output

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/pflag"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

type Format string

const (
	Text Format = ""
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddFlag adds -o.
func (f *Format) AddFlag(flags *pflag.FlagSet) {
	flags.VarP(f, "output", "o", "Print data as json or yaml")
}

func (f *Format) String() string { return string(*f) }
func (f *Format) Type() string   { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if Format(value) != JSON && Format(value) != YAML {
		return errors.New("use json or yaml")
	}
	*f = Format(value)
	return nil
}

// Print writes data in the chosen format, or else what text writes, with tabs aligned as columns.
func (f Format) Print(out io.Writer, data any, text func(io.Writer)) error {
	switch f {
	case JSON:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	case YAML:
		encoded, err := yaml.Marshal(data)
		if err == nil {
			_, err = out.Write(encoded)
		}
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	text(table)
	return table.Flush()
}

// Style is how a text looks in colour. All have codes of one length, so that columns stay aligned.
type Style string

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
