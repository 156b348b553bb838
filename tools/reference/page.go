package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A page is Markdown, in blocks.
type page struct{ blocks []string }

func (p *page) String() string { return strings.Join(p.blocks, "\n\n") + "\n" }

func (p *page) paragraph(text string) {
	if text = strings.TrimSpace(text); text != "" {
		p.blocks = append(p.blocks, text)
	}
}

func (p *page) heading(level int, title string) {
	p.paragraph(strings.Repeat("#", level) + " " + title)
}

func (p *page) listing(language, text string) {
	if text != "" {
		p.paragraph("```" + language + "\n" + strings.Trim(text, "\n") + "\n```")
	}
}

// table adds nothing if there are no rows.
func (p *page) table(rows [][]string, columns ...string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{row(columns), strings.Repeat("| --- ", len(columns)) + "|"}
	for _, cells := range rows {
		lines = append(lines, row(cells))
	}
	p.paragraph(strings.Join(lines, "\n"))
}

func row(cells []string) string {
	var line strings.Builder
	for _, cell := range cells {
		fmt.Fprintf(&line, "| %s ", strings.ReplaceAll(prose(strings.Join(strings.Fields(cell), " ")), "|", `\|`))
	}
	return line.String() + "|"
}

// prose keeps a placeholder such as <name> from being read as HTML, outside code.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("<", `\<`, "*", `\*`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func codes(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = code(text)
	}
	return strings.Join(quoted, ", ")
}

// literal writes a value as JSON, but a string bare unless it is empty.
func literal(value any) string {
	if text, ok := value.(string); ok && text != "" {
		return text
	}
	text, _ := json.Marshal(value) // it was read from JSON or YAML
	return string(text)
}

// link refers to a heading on the same page.
func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
}
