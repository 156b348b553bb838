package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Copies finds secret values that were copied by hand, as they are or in a common encoding. It cannot
// find all that a template makes of one, nor a value of fewer than six bytes. The zero value knows none.
type Copies struct {
	// forms are listed by their first bytes.
	forms map[string][]string
}

// Add notes secret values.
func (c *Copies) Add(values ...string) {
	for _, value := range values {
		parts := []string{value, strings.TrimSpace(value)}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 2*minSearchLength {
				parts = append(parts, line)
			}
		}
		for _, part := range slices.Compact(parts) {
			if len(part) >= minSearchLength {
				c.addForms(part)
			}
		}
	}
}

func (c *Copies) addForms(plain string) {
	marshalled, _ := json.Marshal(plain) // A string always marshals.
	forms := []string{
		plain, string(marshalled), strconv.QuoteToASCII(plain), html.EscapeString(plain), hex.EncodeToString([]byte(plain)),
		url.QueryEscape(plain), strings.ReplaceAll(url.QueryEscape(plain), "+", "%20"), url.PathEscape(plain), url.User(plain).String(),
		base32.StdEncoding.EncodeToString([]byte(plain)),
	}
	// Inside a longer text, as in user:password, a value has one of three spellings in base64.
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), plain...))
		forms = append(forms, encoded[(shift*8+5)/6:(shift+len(plain))*8/6])
	}
	if c.forms == nil {
		c.forms = map[string][]string{}
	}
	for _, form := range forms {
		if letters := lettersOf(form); len(letters) >= minSearchLength {
			form = letters
		}
		if start := form[:minSearchLength]; !slices.Contains(c.forms[start], form) {
			c.forms[start] = append(c.forms[start], form)
		}
	}
}

// In reports whether a text holds a copy.
func (c *Copies) In(text string) bool {
	if len(c.forms) == 0 {
		return false
	}
	for _, text := range []string{text, lettersOf(text)} {
		for ; len(text) >= minSearchLength; text = text[1:] {
			if slices.ContainsFunc(c.forms[text[:minSearchLength]], func(form string) bool { return strings.HasPrefix(text, form) }) {
				return true
			}
		}
	}
	return false
}

// lettersOf keeps only letters and digits, in lower case, so that a text still matches after quoting, wrapping or a
// change of case.
func lettersOf(text string) string { return strings.Join(wordsIn(strings.ToLower(text)), "") }

// wordsIn splits a text at everything but letters and digits.
func wordsIn(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isWordRune(r) })
}

// A Vocabulary has the words that people wrote in a render's input. Any other word in the output was
// computed, and may be an encoding or a hash of a secret that the template itself spells out.
type Vocabulary map[string]bool

// Add notes the words of a text.
func (v Vocabulary) Add(text string) {
	for _, word := range wordsIn(strings.ToLower(text)) {
		v[word] = true
	}
}

// smallQuantity is what templates compute for replicas, ports and sizes.
var smallQuantity = regexp.MustCompile(`^\d{1,5}(?:[kmgt]i?|[sh])?$`)

// hasUnknownWord reports whether a text has a word that was computed. A nil Vocabulary lacks none.
func (v Vocabulary) hasUnknownWord(text string) bool {
	return v != nil && slices.ContainsFunc(wordsIn(strings.ToLower(text)), func(word string) bool { return !v[word] && !smallQuantity.MatchString(word) })
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
