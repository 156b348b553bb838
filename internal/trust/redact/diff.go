package redact

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/axle-hub/axle/apis/field"
)

// What a diff shows in place of a value.
const (
	HiddenInDiff  = "(hidden)"
	changedInDiff = " (changed)"
)

// A Compared is one side of a diff, with what is known of where its values come from.
type Compared struct {
	// Manifest is nil if the side has none.
	Manifest map[string]any
	// Control is the same manifest, rendered with every secret input scrambled. Only what is the same in both is
	// shown, so if it is nil the whole manifest is hidden.
	Control map[string]any
	// Written and Made are set if the manifest's render also makes Secrets. Written has the words of the render's
	// input, and Made the values of those Secrets.
	Written Vocabulary
	Made    []string
}

// HideInDiff returns copies of two states of a manifest, without the values of Secrets and what may
// derive from them. A resource's type and name stay, and a hidden value that changed says so.
func HideInDiff(before, after Compared, copies *Copies) (b, a map[string]any) {
	earlier, later := mask{before, copies}.manifest(), mask{after, copies}.manifest()
	b, _ = resolveMasks(earlier, later, false).(map[string]any)
	a, _ = resolveMasks(later, earlier, true).(map[string]any)
	return b, a
}

// A masked pairs a scalar with the text that may be shown for it.
type masked struct{ value, shown any }

// A mask replaces each scalar of one side of a diff with a masked.
type mask struct {
	Compared
	copies *Copies
}

func (m mask) manifest() any {
	if m.Manifest == nil {
		return nil
	}
	return m.apply(nil, m.Manifest, m.Control, false)
}

func (m mask) apply(at field.Path, value, control any, secret bool) any {
	switch v := value.(type) {
	case map[string]any:
		out, hiddenKeys := make(map[string]any, len(v)), 0
		others, _ := control.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(v)) {
			other, inControl := others[key]
			path, shownKey := at.Child(key), key
			if !identityFields.Touch(path) && (others != nil && !inControl || m.copies.In(key) || m.Written.hasUnknownWord(key)) {
				hiddenKeys++
				shownKey = fmt.Sprintf("%s %d", HiddenInDiff, hiddenKeys)
			}
			holds := isSecretData(v, key) || key == "encryptedData" || key == "kubectl.kubernetes.io/last-applied-configuration"
			out[shownKey] = m.apply(path, v[key], other, secret || holds)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = m.apply(at.Child(fmt.Sprint(i)), item, itemOf(control, i), secret)
		}
		return out
	}
	switch text, isText := value.(string); {
	case identityFields.Cover(at):
	case secret:
		return masked{value, HiddenInDiff}
	case isText && control != nil:
		return masked{value, m.lines(text, fmt.Sprint(control))}
	case value != control || value != nil && m.mayBeSecret(fmt.Sprint(value)):
		return masked{value, HiddenInDiff}
	}
	return masked{value, value}
}

// lines hides a text line by line, so that a file in a ConfigMap can still be compared.
func (m mask) lines(text, control string) string {
	lines, others := strings.Split(text, "\n"), strings.Split(control, "\n")
	if len(lines) != len(others) {
		return HiddenInDiff
	}
	var kept strings.Builder
	for i, line := range lines {
		if line != others[i] || m.mayBeSecret(line) {
			lines[i] = HiddenInDiff
		} else {
			kept.WriteString(line + "\n")
		}
	}
	if m.copies.In(kept.String()) { // a copy that is wrapped
		return HiddenInDiff
	}
	return strings.Join(lines, "\n")
}

// mayBeSecret reports whether a text may hold a secret although the control render has it too.
func (m mask) mayBeSecret(text string) bool {
	if m.copies.In(text) || m.Written.hasUnknownWord(text) {
		return true
	}
	if len(m.Made) == 0 {
		return false
	}
	// The Secret may have the encoded copy, and this resource the original.
	var original Copies
	original.Add(text)
	return slices.ContainsFunc(m.Made, original.In)
}

// resolveMasks replaces each masked in one side with what is shown. A field that is hidden on the other side is
// hidden here too.
func resolveMasks(side, other any, isLater bool) any {
	switch v := side.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		others, _ := other.(map[string]any)
		for key, child := range v {
			out[key] = resolveMasks(child, others[key], isLater)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = resolveMasks(item, counterpart(v, other, i), isLater)
		}
		return out
	case masked:
		o, paired := other.(masked)
		if paired && (v.shown == HiddenInDiff || o.shown == HiddenInDiff || v.value == o.value && v.shown != o.shown) {
			v.shown, o.shown = HiddenInDiff, HiddenInDiff
		}
		if isLater && paired && v.value != o.value && v.shown == o.shown {
			return fmt.Sprint(v.shown, changedInDiff)
		}
		return v.shown
	}
	return nil
}

// counterpart finds a list's item on the other side: by its name if it has one, and otherwise by its place.
func counterpart(list []any, other any, i int) any {
	name := field.Get(list[i], "name")
	others, _ := other.([]any)
	if name == nil || reflect.DeepEqual(name, field.Get(itemOf(other, i), "name")) {
		return itemOf(other, i)
	}
	if j := slices.IndexFunc(others, func(item any) bool { return reflect.DeepEqual(name, field.Get(item, "name")) }); j >= 0 {
		return others[j]
	}
	return nil
}

func itemOf(list any, i int) any {
	if items, _ := list.([]any); i < len(items) {
		return items[i]
	}
	return nil
}
