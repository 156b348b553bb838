package redact

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/field"
)

// A Tracer finds the values in a computation's output that depend on secrets, in whatever encoding. The caller has
// it scramble the secrets in the input, runs the computation again on that, and gives both outputs
// to Trace. The zero value is ready to use.
type Tracer struct {
	// secrets are the original values that were scrambled.
	secrets []string
	// pending is public input whose words are not yet in words.
	pending []any
	words   sets.Set[string]
}

// Found reports whether the input had any secret value.
func (t *Tracer) Found() bool { return len(t.secrets) > 0 }

// AddPublic adds input that holds no secret. Its words may be shown.
func (t *Tracer) AddPublic(value any) { t.pending = append(t.pending, value) }

// Trace returns the paths of the values in got that depend on a secret, sorted.
//
// other is the output for the scrambled input. Where it has nothing to compare with, as when it is nil, a value
// counts as secret unless it is made of the public input. again returns a second output for the real input, which
// shows what differs merely because of randomness or the time. It may be called often.
func (t *Tracer) Trace(got, other any, again func() any) (found field.Patterns) {
	var walk func(at field.Path, got, other any)
	walk = func(at field.Path, got, other any) {
		switch got := got.(type) {
		case nil:
		case map[string]any:
			others, isMap := other.(map[string]any)
			for _, key := range slices.Sorted(maps.Keys(got)) {
				if _, same := others[key]; isMap && !same && !t.IsPublic(key) {
					found = append(found, slices.Concat(at, field.Path{key}))
				} else {
					walk(append(at, key), got[key], others[key])
				}
			}
		case []any:
			for i, item := range got {
				step := strconv.Itoa(i)
				walk(append(at, step), item, field.Get(other, step))
			}
		default:
			if other == nil && !t.IsPublic(got) || other != nil && got != other && t.dependsOnSecret(got, other, field.Get(again(), at...)) {
				found = append(found, slices.Clone(at))
			}
		}
	}
	walk(nil, got, other)
	return found
}

// dependsOnSecret judges a value that differed when the secrets were scrambled. If it also differs between two runs
// on the real input, it is secret only if it has a piece that both of those runs share and the scrambled run lacks,
// or if it contains a secret.
func (t *Tracer) dependsOnSecret(got, other, again any) bool {
	if again == nil || again == got {
		return true
	}
	text, kept, changed := fmt.Sprint(got), substrings(fmt.Sprint(again)), substrings(fmt.Sprint(other))
	return substrings(text).Intersection(kept).Difference(changed).Len() > 0 ||
		slices.ContainsFunc(t.secrets, func(secret string) bool { return len(secret) >= minSearchLength && strings.Contains(text, secret) })
}

func substrings(text string) sets.Set[string] {
	all := sets.New[string]()
	for i := 0; i+minSearchLength <= len(text); i++ {
		all.Insert(text[i : i+minSearchLength])
	}
	return all
}

// maxShortWords bounds the words of one or two characters in a public value, since enough of them can spell
// anything. An IPv4 address has up to four.
const maxShortWords = 4

// stateName is stricter than camelCase, which a piece of base64 often matches.
var stateName = regexp.MustCompile(`^([A-Z][a-z]{2,}|In|Is|No|Of|On|To|Up)+$`)

// IsPublic reports whether a scalar gives no secret away: it is made of the words of the public input,
// or is a truth value, a small count, or a state such as Provisioning that is no part of a secret.
func (t *Tracer) IsPublic(value any) bool {
	text := fmt.Sprint(value)
	if n, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(n) < 100 && len(text) <= 3 || text == "" || value == true || value == false {
		return true
	}
	t.indexPublic()
	lower := strings.ToLower(text)
	if t.words.Has(lower) {
		return true
	}
	if stateName.MatchString(text) {
		return !slices.ContainsFunc(t.secrets, func(secret string) bool {
			secret = strings.ToLower(secret)
			return strings.Contains(secret, lower) || len(secret) > 3 && strings.Contains(lower, secret)
		})
	}
	words, short := wordsIn(lower), 0
	for _, word := range words {
		if len(word) <= 2 {
			short++
		}
	}
	return len(words) > 0 && short <= maxShortWords && t.words.HasAll(words...)
}

func (t *Tracer) indexPublic() {
	if t.words == nil {
		t.words = sets.New[string]()
	}
	for len(t.pending) > 0 {
		last := len(t.pending) - 1
		value := t.pending[last]
		switch t.pending = t.pending[:last]; value := value.(type) {
		case map[string]any:
			for key, item := range value {
				t.pending = append(t.pending, key, item)
			}
		case []any:
			t.pending = append(t.pending, value...)
		default:
			text := strings.ToLower(fmt.Sprint(value))
			t.words.Insert(text).Insert(wordsIn(text)...)
		}
	}
}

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
