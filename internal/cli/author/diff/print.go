package diff

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/cli/output"
)

var (
	// usualActions always have a column in Markdown, and the others only where they occur.
	usualActions = []Action{Added, Changed, Deleted, Unknown}
	actions      = append(slices.Clip(usualActions), Retained, Left, HandedOver, TakenBack, Held)
	signs        = map[Action]string{Added: "+", Changed: "~", Deleted: "-", Unknown: "?", Retained: "!", Left: "=", HandedOver: "=", TakenBack: "+", Held: "!"}
	actionTitles = map[Action]string{HandedOver: "Handed over", TakenBack: "Taken back"}
	colours      = map[byte]string{'+': "32", '-': "31", '~': "33", '?': "33", '!': "33", '=': "36", '@': "36"}
)

// Text is the report for a terminal.
func (r *Report) Text(colour bool) string {
	var out strings.Builder
	line := func(indent, code, text string) {
		if text = output.Printable(text); colour && code != "" {
			text = "\x1b[" + code + "m" + text + "\x1b[0m"
		}
		out.WriteString(indent + text + "\n")
	}
	for _, warning := range r.Warnings {
		line("", "33", "warning: "+warning)
	}
	for _, e := range r.Environments {
		line("", "1", e.title()+": "+e.summary())
		for _, c := range e.Changes {
			line("\n", colours[signs[c.Action][0]], signs[c.Action]+" "+c.title())
			for _, note := range c.notes() {
				line("  ", "2", note)
			}
			for _, text := range c.lines() {
				line("    ", colours[text[0]], text)
			}
		}
		if len(e.Changes) > 0 {
			out.WriteString("\n")
		}
	}
	return out.String()
}

// Markdown is the report for a pull request.
func (r *Report) Markdown() string {
	var out strings.Builder
	// Inside <code>, and with its punctuation as entities, a name is never markup.
	code := func(text string) string {
		return "<code>" + strings.NewReplacer("|", "&#124;", "`", "&#96;", "*", "&#42;", "_", "&#95;", "[", "&#91;").Replace(html.EscapeString(output.Printable(text))) + "</code>"
	}
	r.writeCounts(&out, code)
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "\n> **Warning:** %s\n", code(warning))
	}
	for _, e := range r.Environments {
		if len(e.Changes) > 0 {
			fmt.Fprintf(&out, "\n### %s\n", code(e.title()))
		}
		for _, c := range e.Changes {
			fmt.Fprintf(&out, "\n<details><summary>%s %s</summary>\n\n", c.Action.title(), code(c.title()))
			for _, note := range c.notes() {
				fmt.Fprintf(&out, "- %s\n", code(note))
			}
			if body := strings.Join(c.lines(), "\n"); body != "" {
				fence := "```"
				for strings.Contains(body, fence) {
					fence += "`"
				}
				fmt.Fprintf(&out, "\n%sdiff\n%s\n%[1]s\n", fence, body)
			}
			out.WriteString("\n</details>\n")
		}
	}
	return out.String()
}

// writeCounts writes a Markdown table with a row for each environment.
func (r *Report) writeCounts(out *strings.Builder, code func(string) string) {
	columns := slices.DeleteFunc(slices.Clone(actions), func(a Action) bool {
		return !slices.Contains(usualActions, a) && !slices.ContainsFunc(r.Environments, func(e Environment) bool { return e.count(a) > 0 })
	})
	out.WriteString("| Environment |")
	for _, a := range columns {
		fmt.Fprintf(out, " %s |", a.title())
	}
	out.WriteString("\n| --- |" + strings.Repeat(" --: |", len(columns)) + "\n")
	for _, e := range r.Environments {
		fmt.Fprintf(out, "| %s |", code(e.title()))
		for _, a := range columns {
			fmt.Fprintf(out, " %d |", e.count(a))
		}
		out.WriteString("\n")
	}
}

func (a Action) title() string { return cmp.Or(actionTitles[a], string(a)) }

func (e Environment) title() string { return cmp.Or(e.Name, "(no environment)") }

func (e Environment) count(a Action) (n int) {
	for _, c := range e.Changes {
		if c.Action == a {
			n++
		}
	}
	return n
}

func (e Environment) summary() string {
	var parts []string
	for _, a := range actions {
		if n := e.count(a); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, strings.ToLower(a.title())))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

func (c Change) title() string {
	id := c.id().String()
	title := id + " on " + cmp.Or(c.Spoke, "the hub")
	if c.Origin != id {
		title += ", from " + c.Origin
	}
	return title
}

func (c Change) notes() []string {
	var notes []string
	for _, live := range c.Live {
		notes = append(notes, "depends on live state: "+live)
	}
	switch {
	case c.Action == Held:
		notes = append(notes, "its render turns empty, and is held until `"+c.Confirm+"`")
	case c.Action == TakenBack:
		notes = append(notes, "taken back with its data: it is retained as "+c.Record)
	case c.AwaitsConfirmation:
		notes = append(notes, "once the empty render is confirmed, "+c.String())
	case c.Fate != "":
		notes = append(notes, c.String())
	}
	return notes
}

// lines is the unified diff of the manifests.
func (c Change) lines() []string {
	before, after := yamlLines(c.Before), yamlLines(c.After)
	var lines []string
	add := func(sign string, texts []string) {
		for _, text := range texts {
			lines = append(lines, sign+" "+text)
		}
	}
	for _, hunk := range difflib.NewMatcherWithJunk(before, after, false, nil).GetGroupedOpCodes(3) {
		if len(lines) > 0 {
			lines = append(lines, "@@")
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				add(" ", before[op.I1:op.I2])
				continue
			}
			add("-", before[op.I1:op.I2])
			add("+", after[op.J1:op.J2])
		}
	}
	return lines
}

func yamlLines(object map[string]any) []string {
	if object == nil {
		return nil
	}
	text, _ := yaml.Marshal(object) // it came from JSON
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}
