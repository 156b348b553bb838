package diff

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/content/folder"
)

// Report is what differs between two states of a repository.
type Report struct {
	// Environments lists every environment, with or without changes, by name.
	Environments []Environment `json:"environments"`
	// Warnings say where the earlier state could not be worked out, and which folders gave nothing to compare.
	Warnings []string `json:"warnings,omitempty"`
}

// Environment is one environment's changes. The one with no name has what belongs to none.
type Environment struct {
	Name    string   `json:"name"`
	Changes []Change `json:"changes"`
}

// An Action is what happens to a resource.
type Action string

// The actions. HandedOver, Left, Retained and Deleted are the fates of a resource that is let go.
const (
	Added   Action = "Added"
	Changed Action = "Changed"
	Deleted Action = "Deleted"
	// Unknown means that the input has changed, and only the hub can tell the result.
	Unknown Action = "Unknown"
	// HandedOver means that nothing but the holder changes.
	HandedOver Action = "HandedOver"
	Left       Action = "Left"
	Retained   Action = "Retained"
	// TakenBack means that a retained resource is wanted again.
	TakenBack Action = "TakenBack"
	// Held means that a composite's render turns empty, and waits for a confirmation.
	Held Action = "Held"
)

// A Change is one resource that differs.
type Change struct {
	Action Action `json:"action"`
	// Spoke is empty for a resource on the hub.
	Spoke     string `json:"spoke,omitempty"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Origin is the claim or other resource in the repository that it comes from.
	Origin string `json:"origin"`
	// Live says in what ways the result depends on the state of the hub or the spokes.
	Live []string `json:"live,omitempty"`
	// Outcome is set if the resource's holder lets it go, also if another changes it at once.
	fate.Outcome `json:",inline"`
	// AwaitsConfirmation is true if that happens only once an empty render is confirmed.
	AwaitsConfirmation bool `json:"awaitsConfirmation,omitempty"`
	// Confirm is the command that lets a Held render go ahead.
	Confirm string `json:"confirm,omitempty"`
	// Record names the RetainedResource of a resource that is TakenBack.
	Record string `json:"record,omitempty"`
	// Before and After are the manifests, with secret values hidden.
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`

	environment string
	// before and after have the manifests as they are.
	before, after *delivery
}

// Differs reports whether anything changes.
func (r *Report) Differs() bool {
	return slices.ContainsFunc(r.Environments, func(e Environment) bool { return len(e.Changes) > 0 })
}

func (c Change) compare(other Change) int {
	return cmp.Or(cmp.Compare(c.Spoke, other.Spoke), c.id().Compare(other.id()))
}

func (c Change) id() folder.ID {
	return folder.ID{GroupKind: schema.GroupKind{Group: c.Group, Kind: c.Kind}, Namespace: c.Namespace, Name: c.Name}
}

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
