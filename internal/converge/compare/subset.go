package compare

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/axle-hub/axle/apis/field"
)

// Subset compares a manifest with a resource whose managed fields are not at hand, as in the hub's caches.
type Subset struct {
	// BuiltIn is for Kubernetes' own kinds, whose empty values the server drops and whose quantities it rewrites.
	BuiltIn bool
	// UnorderedLists lets others add to a list and sort it, as a provider does with tags.
	UnorderedLists bool
}

// Holds reports whether got has every field of want. What got has besides does not count against it.
func (s Subset) Holds(want, got any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		for key, value := range want {
			if !s.Holds(value, field.Get(got, key)) {
				return false
			}
		}
		return true
	case []any:
		got, _ := got.([]any)
		if !s.UnorderedLists {
			return slices.EqualFunc(want, got, s.Holds)
		}
		return !slices.ContainsFunc(want, func(w any) bool {
			return !slices.ContainsFunc(got, func(g any) bool { return s.Holds(w, g) })
		})
	}
	return s.sameScalar(want, got)
}

func (s Subset) sameScalar(want, got any) bool {
	w, isNumber := asFloat(want)
	if g, ok := asFloat(got); want == got || (isNumber && ok && w == g) {
		return true
	}
	if !s.BuiltIn {
		return false
	}
	if got == nil {
		return reflect.ValueOf(want).IsZero()
	}
	quantity, err := resource.ParseQuantity(fmt.Sprint(want))
	return err == nil && quantity.String() == got
}

func asFloat(v any) (float64, bool) {
	switch v := v.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}
