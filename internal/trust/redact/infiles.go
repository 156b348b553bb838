package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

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

// ScrambleSecrets scrambles, in place, the values of the Secrets in a manifest.
func ScrambleSecrets(manifest map[string]any) { eachSecretValue(manifest, scrambleText) }

// Scramble returns a text or a number of the same shape in which every letter and digit is another.
// What is rendered from a value differs when it is rendered from that, however it is encoded.
func Scramble(value any) any {
	switch v := value.(type) {
	case string:
		return scrambleText(v)
	case int64:
		if other, err := strconv.ParseInt(scrambleText(strconv.FormatInt(v, 10)), 10, 64); err == nil {
			return other
		}
		return v / 3
	case float64:
		return v/3 + 0.1
	}
	return value
}

func scrambleText(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		onlySigns := !strings.ContainsFunc(line, isWordRune)
		out.WriteString(strings.Map(func(r rune) rune {
			switch {
			case r >= 'a' && r <= 'z':
				return 'a' + (r-'a'+1)%26
			case r >= 'A' && r <= 'Z':
				return 'A' + (r-'A'+1)%26
			case r >= '0' && r <= '9':
				return '1' + (r-'0')%9 // never a leading zero
			case isWordRune(r), onlySigns && !unicode.IsSpace(r):
				return 'x'
			}
			return r
		}, line))
	}
	return out.String()
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
