package redact

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/axle-hub/axle/apis/field"
)

// ScrambleResource returns a resource on the hub with its secret values scrambled, and also those at the
// further paths. It returns a copy, or the resource itself if there is nothing to scramble.
func (t *Tracer) ScrambleResource(resource map[string]any, further ...field.Path) map[string]any {
	given, repeated := secretPaths(resource)
	if given = append(given, further...); len(given)+len(repeated) > 0 {
		resource = t.scrambleCopy(resource, given, repeated)
	}
	t.AddPublic(resource)
	return resource
}

// scrambleCopy returns a copy of a resource with the values at given and repeated scrambled, and also each status
// field that quotes one of them.
func (t *Tracer) scrambleCopy(resource map[string]any, given, repeated field.Patterns) map[string]any {
	// A controller may quote its spec anywhere in its status. A composite's status has been traced already.
	echoes := New(nil)
	mayEcho := field.Get(resource, "spec", "compositionRef") == nil
	copied := field.Map(clone(resource))
	field.Rewrite(copied, func(at field.Path, value any) any {
		if text, _ := value.(string); mayEcho && given.Cover(at) && !namesResource(at) {
			echoes.LearnData(map[string][]byte{"": []byte(text)})
		}
		return value
	})
	field.Rewrite(copied, func(at field.Path, value any) any {
		text, _ := value.(string)
		secret := given.Cover(at) || repeated.Cover(at)
		if text == Placeholder || namesResource(at) || !secret && (at[0] != "status" || echoes.Text(text) == text) {
			return value
		}
		return t.scrambleValue(value)
	})
	return copied
}

// namesResource reports whether a field identifies a resource on the hub, or the one that an Object delivers.
func namesResource(at field.Path) bool {
	if len(at) > 3 && at[2] == "manifest" && (field.Patterns{forProvider, atProvider}).Cover(at) {
		at = at[3:]
	}
	return identityFields.Cover(at)
}

// ScrambleData returns a scrambled copy of a Secret's data.
func (t *Tracer) ScrambleData(data map[string][]byte) map[string][]byte {
	if data == nil {
		return nil
	}
	other := make(map[string][]byte, len(data))
	for key, value := range data {
		t.AddPublic(key)
		other[key] = []byte(t.scrambleSecret(string(value)))
	}
	return other
}

func (t *Tracer) scrambleValue(value any) any {
	switch value := value.(type) {
	case string:
		return t.scrambleSecret(value)
	case bool:
		t.secrets = append(t.secrets, strconv.FormatBool(value))
		return !value
	}
	digits := t.scrambleSecret(strings.TrimLeft(fmt.Sprint(value), "-"))
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	return int64(len(digits)) // It was a fraction, or too large.
}

// scrambleSecret remembers a secret, and returns it scrambled. Base64 stays valid, so that a template can still
// decode it.
func (t *Tracer) scrambleSecret(text string) string {
	if text == "" {
		return ""
	}
	t.secrets = append(t.secrets, text)
	if plain, err := base64.StdEncoding.DecodeString(text); err == nil && len(plain) > 0 && utf8.Valid(plain) {
		return base64.StdEncoding.EncodeToString([]byte(t.scrambleSecret(string(plain))))
	}
	return scrambleText(text, replacePunctuation)
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			fields[key] = clone(item)
		}
		return fields
	case []any:
		items := slices.Clone(value)
		for i, item := range items {
			items[i] = clone(item)
		}
		return items
	}
	return value
}
