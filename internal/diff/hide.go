package diff

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	hiddenValue  = "(hidden)"
	changedValue = " (changed)"
	// minSecretBytes keeps a Secret's port or "true" from blanking out half of a diff.
	minSecretBytes = 6
)

// A hider keeps secret values out of a report: a Secret's own, and any copy in another resource.
type hider struct{ copies *strings.Replacer }

func newHider(sides ...*prediction) hider {
	values := map[string]bool{}
	for _, side := range sides {
		for _, deliveries := range side.delivered {
			for _, d := range deliveries {
				collectSecrets(d.manifest, values)
			}
		}
		for _, u := range side.unknown {
			collectSecrets(u.input, values)
		}
	}
	delete(values, knownLater)
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, value, hiddenValue)
	}
	return hider{strings.NewReplacer(pairs...)}
}

func holdsSecrets(object map[string]any, key string) bool {
	return object["kind"] == "Secret" && (key == "data" || key == "stringData") ||
		key == "encryptedData" || key == "kubectl.kubernetes.io/last-applied-configuration"
}

func collectSecrets(value any, into map[string]bool) {
	items, _ := value.([]any)
	for _, item := range items {
		collectSecrets(item, into)
	}
	object, _ := value.(map[string]any)
	for key, child := range object {
		if !holdsSecrets(object, key) {
			collectSecrets(child, into)
		}
	}
	if object["kind"] != "Secret" {
		return
	}
	add := func(plain string) {
		if len(plain) >= minSecretBytes {
			into[plain], into[base64.StdEncoding.EncodeToString([]byte(plain))] = true, true
		}
	}
	for _, secret := range field[map[string]any](object, "stringData") {
		add(fmt.Sprint(secret))
	}
	for _, secret := range field[map[string]any](object, "data") {
		if plain, err := base64.StdEncoding.DecodeString(fmt.Sprint(secret)); err == nil {
			add(string(plain))
		}
	}
}

// hide returns copies of two states of a manifest. A hidden value that changed says so.
func (h hider) hide(before, after map[string]any) (b, a map[string]any) {
	if before != nil {
		b, _ = h.copy(before, nil, false).(map[string]any)
	}
	if after != nil {
		a, _ = h.copy(after, before, false).(map[string]any)
	}
	return b, a
}

func (h hider) copy(value, earlier any, secret bool) any {
	switch v := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, child := range v {
			out[key] = h.copy(child, field[any](earlier, key), secret || holdsSecrets(v, key))
		}
		return out
	case []any:
		out := make([]any, len(v))
		was, _ := earlier.([]any)
		for i, item := range v {
			var other any
			if i < len(was) {
				other = was[i]
			}
			out[i] = h.copy(item, other, secret)
		}
		return out
	}
	show := func(v any) any {
		if secret {
			return hiddenValue
		} else if text, ok := v.(string); ok {
			return h.copies.Replace(text)
		}
		return v
	}
	if shown := show(value); earlier != nil && !reflect.DeepEqual(value, earlier) && reflect.DeepEqual(shown, show(earlier)) {
		return fmt.Sprint(shown, changedValue)
	}
	return show(value)
}
