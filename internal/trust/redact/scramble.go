package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ScrambleSecrets scrambles the values of the Secrets in a manifest, in place.
func ScrambleSecrets(manifest map[string]any) {
	eachSecretValue(manifest, func(plain string) string { return scrambleText(plain, keepPunctuation) })
}

// Scramble returns a text or a number of the same shape in which every letter and digit is replaced. Whatever is
// rendered from a value differs when it is rendered from the scrambled one, however it is encoded.
func Scramble(value any) any {
	switch v := value.(type) {
	case string:
		return scrambleText(v, keepPunctuation)
	case int64:
		if other, err := strconv.ParseInt(scrambleText(strconv.FormatInt(v, 10), keepPunctuation), 10, 64); err == nil {
			return other
		}
		return v / 3
	case float64:
		return v/3 + 0.1
	}
	return value
}

// punctuation says what scrambleText does with characters that are neither letters, digits nor white space.
type punctuation bool

const (
	// keepPunctuation keeps the shape of a name, a URL or JSON, so that the value still passes validation.
	// A line that has nothing but punctuation is replaced all the same.
	keepPunctuation punctuation = true
	// replacePunctuation changes every byte but white space and keeps the length, so that even one
	// character taken from a password differs.
	replacePunctuation punctuation = false
)

// scrambleText replaces each letter and digit by another, which also differs when case is ignored. Digits
// stay digits and are never zero, so that a port is still a number.
func scrambleText(text string, mode punctuation) string {
	const shift = 7
	var out strings.Builder
	out.Grow(len(text))
	for line := range strings.Lines(text) {
		hasWords := mode == keepPunctuation && strings.ContainsFunc(line, isWordRune)
		for len(line) > 0 {
			r, size := utf8.DecodeRuneInString(line)
			switch {
			case r >= 'a' && r <= 'z':
				out.WriteRune('a' + (r-'a'+shift)%26)
			case r >= 'A' && r <= 'Z':
				out.WriteRune('A' + (r-'A'+shift)%26)
			case r >= '0' && r <= '9':
				out.WriteRune('1' + (r-'0')%9)
			case r == ' ', r == '\n', r == '\r', r == '\t':
				out.WriteRune(r)
			case mode == replacePunctuation:
				for i := range size {
					out.WriteByte('a' + line[i]%26)
				}
			case isWordRune(r), !hasWords && !unicode.IsSpace(r):
				out.WriteByte('x')
			default:
				out.WriteRune(r)
			}
			line = line[size:]
		}
	}
	return out.String()
}

// secretKindText is in each text that defines a Secret, and in some that only name one.
var secretKindText = regexp.MustCompile(`kind\\?["']?(?:\s*:|\s)\s*\\?["']?(?:Secret(?:List)?|CompositeConnectionDetails)\b|secretGenerator`)

// MentionsSecret reports whether YAML, JSON or a template may define a Secret.
func MentionsSecret(text []byte) bool { return secretKindText.Match(text) }

// isSecretData reports whether a field of an object has a Secret's values.
func isSecretData(object map[string]any, key string) bool {
	return object["kind"] == "Secret" && (key == "data" || key == "stringData")
}

// eachSecretValue replaces each value of the Secrets in a manifest, at any depth. It is handed over decoded.
func eachSecretValue(value any, change func(plain string) string) {
	items, _ := value.([]any)
	for _, item := range items {
		eachSecretValue(item, change)
	}
	object, _ := value.(map[string]any)
	for key, child := range object {
		pairs, ok := child.(map[string]any)
		if !ok || !isSecretData(object, key) {
			eachSecretValue(child, change)
			continue
		}
		for name, written := range pairs {
			plain, encode := fmt.Sprint(written), false
			if decoded, err := base64.StdEncoding.DecodeString(plain); key == "data" && err == nil {
				plain, encode = string(decoded), true
			}
			if written == nil {
				continue
			}
			if changed := change(plain); changed != plain && encode {
				pairs[name] = base64.StdEncoding.EncodeToString([]byte(changed))
			} else if changed != plain {
				pairs[name] = changed
			}
		}
	}
}

// ValuesOfSecrets returns the decoded values of the Secrets in a manifest, at any depth and in no order.
func ValuesOfSecrets(manifest map[string]any) []string {
	var values []string
	eachSecretValue(manifest, func(plain string) string {
		values = append(values, plain)
		return plain
	})
	return values
}
