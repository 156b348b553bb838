package composite

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// holds reports whether live has every rendered field, judged without asking the API server. What
// others filled in does not count against it.
func holds(desired, live *unstructured.Unstructured) bool {
	kind := desired.GroupVersionKind()
	c := comparison{builtin: scheme.Scheme.IsGroupRegistered(kind.Group), provided: isProvided(desired)}
	for key, want := range desired.Object {
		got := live.Object[key]
		switch {
		case key == "apiVersion" || key == "status":
			continue
		case key == "metadata":
			// Others add finalizers and owners as a matter of course.
			want = map[string]any{"labels": dig(want, "labels"), "annotations": dig(want, "annotations")}
		case key == "stringData" && kind == secretKind:
			want, got = encoded(want), live.Object["data"]
		}
		if !c.contains(want, got) {
			return false
		}
	}
	path := []string{"spec", "forProvider", "manifest"}
	return !isObject(kind) || !c.addedInList(dig(desired.Object, path...), dig(live.Object, path...))
}

type comparison struct {
	// builtin kinds have their empty values dropped and their quantities rewritten by the server.
	builtin bool
	// provided kinds have a provider, which may add to a list and sort it, as is done with tags.
	provided bool
}

func (c comparison) contains(want, got any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		for key, value := range want {
			if !c.contains(value, dig(got, key)) {
				return false
			}
		}
		return true
	case []any:
		got, _ := got.([]any)
		if !c.provided {
			return slices.EqualFunc(want, got, c.contains)
		}
		return !slices.ContainsFunc(want, func(w any) bool {
			return !slices.ContainsFunc(got, func(g any) bool { return c.contains(w, g) })
		})
	}
	return c.sameScalar(want, got)
}

// addedInList finds additions to the entries of a manifest's lists. Nobody fills those in, so they are edits.
func (c comparison) addedInList(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			if c.addedInList(value, dig(got, key)) {
				return true
			}
		}
	case []any:
		return !c.contains(got, want)
	}
	return false
}

func (c comparison) sameScalar(want, got any) bool {
	w, isNumber := number(want)
	if g, ok := number(got); want == got || (isNumber && ok && w == g) {
		return true
	}
	if !c.builtin {
		return false
	}
	if got == nil {
		return reflect.ValueOf(want).IsZero()
	}
	quantity, err := resource.ParseQuantity(fmt.Sprint(want))
	return err == nil && quantity.String() == got
}

func number(v any) (float64, bool) {
	switch v := v.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

func encoded(stringData any) map[string]any {
	plain, _ := stringData.(map[string]any)
	data := maps.Clone(plain)
	for key, value := range plain {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return data
}
