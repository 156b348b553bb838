// Package formats estimates how much a user's format string would print, so that a huge result can be refused
// before it is allocated. Call Parse once, and Format.Fits for each set of arguments.
package formats

import "strings"

// Package fmt ignores a width or precision above this.
const maxWidth = 1_000_000

// A Format is a Go format string, with what is needed to refuse a huge result before making it.
type Format struct {
	text    string
	verbs   int
	padding int  // the sum of widths and precisions
	indexed bool // an argument may be printed more than once
}

// Parse reads a format string. Like package fmt, it accepts anything.
func Parse(text string) Format {
	f := Format{text: text}
	inVerb, inIndex, number := false, false, 0
	// Package fmt may end a malformed verb elsewhere, so after one any percent sign may start a verb.
	malformed := false
	for i := range len(text) {
		c := text[i]
		if !inVerb {
			inVerb = c == '%'
			continue
		}
		if '0' <= c && c <= '9' {
			number = min(10*number+int(c-'0'), 10*maxWidth)
			continue
		}
		f.padding, number = f.padding+number, 0
		switch {
		case c == '[':
			f.indexed, inIndex = true, true
		case c == ']':
			inIndex = false
		case c == '*':
			f.padding += maxWidth
		case strings.IndexByte("+-# .", c) < 0:
			f.verbs++
			malformed = malformed || inIndex || c == '%' && text[i-1] != '%'
			inVerb = malformed && c == '%'
		}
	}
	return f
}

// Text is the format string.
func (f Format) Text() string { return f.text }

// Fits reports whether formatting args stays near limit. size measures one argument, and
// counts at least eight bytes for each item in it.
func (f Format) Fits(limit int, size func(any) int, args ...any) bool {
	sum, largest, items := 0, 0, 1
	for _, arg := range args {
		n := size(arg)
		sum, largest = sum+n, max(largest, n)
		if _, isText := arg.(string); !isText {
			// A width applies to each item of a list or map.
			items = max(items, n/8)
		}
	}
	if f.indexed {
		sum = f.verbs * largest
	}
	return sum <= limit && f.padding <= (limit-sum)/items
}
