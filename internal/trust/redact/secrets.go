package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/axle-hub/axle/apis/field"
)

// Secrets hides the values at some paths of a resource, wherever else they turn up.
type Secrets struct {
	paths field.Patterns
	forms map[string]bool
	// longestFirst is forms, sorted so that a value is hidden before its parts are.
	longestFirst []string
	// pending are values that are added to forms only once there is a text to search.
	pending [][]byte
}

// New returns Secrets for the values at paths. It has none until Learn or LearnData is called.
func New(paths field.Patterns) *Secrets { return &Secrets{paths: paths, forms: map[string]bool{}} }

// Learn notes the secret values in a manifest or a live resource.
func (s *Secrets) Learn(resource map[string]any) {
	if len(s.paths) == 0 {
		return
	}
	field.Rewrite(resource, func(at field.Path, value any) any {
		if s.paths.Cover(at) && !identityFields.Cover(at) {
			s.add(fmt.Sprint(value))
		}
		return value
	})
}

// LearnData adds the values of a Secret, except for short ones such as a port. Hiding those would garble messages,
// and the gaps would give the values away.
func (s *Secrets) LearnData(data map[string][]byte) {
	for _, value := range data {
		if len(value) >= minSearchLength {
			s.pending = append(s.pending, value)
		}
	}
}

// add adds a value, in each form in which servers and controllers repeat it.
func (s *Secrets) add(value string) {
	if value == Placeholder {
		return
	}
	plain := []string{value}
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		plain = append(plain, string(decoded))
	}
	for _, text := range plain {
		quoted := strconv.Quote(text)
		marshalled, _ := json.Marshal(text) // A string always marshals.
		s.forms[text] = true
		s.forms[strings.TrimSpace(text)] = true
		s.forms[base64.StdEncoding.EncodeToString([]byte(text))] = true
		s.forms[quoted[1:len(quoted)-1]] = true
		s.forms[string(marshalled[1:len(marshalled)-1])] = true
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); len(line) >= 2*minSearchLength {
				s.forms[line] = true
			}
		}
	}
	delete(s.forms, "")
}

// Text replaces each known secret value in text with Placeholder.
func (s *Secrets) Text(text string) string {
	if text == "" || len(s.forms)+len(s.pending) == 0 {
		return text
	}
	for _, value := range s.pending {
		s.add(string(value))
	}
	if s.pending = nil; len(s.longestFirst) != len(s.forms) {
		s.longestFirst = slices.SortedFunc(maps.Keys(s.forms), func(a, b string) int {
			return cmp.Or(len(b)-len(a), strings.Compare(a, b))
		})
	}
	// Splitting at existing placeholders keeps a value such as "act" from being found inside the placeholder
	// itself.
	parts := strings.Split(text, Placeholder)
	for _, form := range s.longestFirst {
		if !strings.Contains(text, form) {
			continue
		}
		var next []string
		for _, part := range parts {
			next = append(next, cutAt(part, form)...)
		}
		parts = next
	}
	return strings.Join(parts, Placeholder)
}

func cutAt(text, form string) []string {
	if len(form) >= minSearchLength {
		return strings.Split(text, form)
	}
	var parts []string
	start := 0
	for i := 0; i+len(form) <= len(text); i++ {
		end := i + len(form)
		if i >= start && text[i:end] == form && !inWord(text, i-1) && !inWord(text, end) {
			parts, start = append(parts, text[start:i]), end
		}
	}
	return append(parts, text[start:])
}

func inWord(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}

// Resource hides the secret fields of a live resource, and any copy of their values, in place. public is the
// manifest with its secrets blanked: a value that it has in the same field is no secret, and stays.
func (s *Secrets) Resource(live, public map[string]any) {
	if len(s.paths) == 0 {
		return
	}
	field.Rewrite(live, func(at field.Path, value any) any {
		text, isText := value.(string)
		switch {
		case identityFields.Cover(at):
			return value
		case s.paths.Cover(at):
			return Placeholder
		case !isText || field.Text(public, at...) == text:
			return value
		}
		return s.Text(text)
	})
}
