package compare

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/field"
)

// atomic compares a value that is held as one: a scalar, or an atomic map or list.
type atomic struct {
	// depth is the length of the value's own path.
	depth   int
	ours    bool
	by      *Manager
	held    owners
	lenient bool
	exact   field.Patterns
	// respelled is Comparison.Respelled.
	respelled func(Difference) bool
}

func (v atomic) differences(at field.Path, want, got any) []Difference {
	var same bool
	switch want := want.(type) {
	case nil:
		return nil
	case map[string]any:
		if same = v.sameShape(at, want, got); same {
			return v.fields(at, want, got)
		}
	case []any:
		if len(want) == len(field.List(got)) {
			return v.items(at, want, field.List(got))
		}
		// An empty list that nobody holds whole is a keyed one, which others may add to.
		same = v.lenient && v.containsInOrder(at, want, field.List(got)) || len(want) == 0 && v.by == nil
	default:
		same = v.acceptsRespelling(at, want, got) || v.sameScalar(at, want, got)
	}
	if same {
		return nil
	}
	return []Difference{v.difference(at, want, got)}
}

func (v atomic) difference(at field.Path, want, got any) Difference {
	return Difference{Path: at, Want: want, Got: got, Ours: v.ours, Part: len(at) > v.depth, By: v.by}
}

func (v atomic) fields(at field.Path, want map[string]any, got any) []Difference {
	var all []Difference
	for _, name := range slices.Sorted(maps.Keys(want)) {
		found := v.differences(at.Child(name), want[name], field.Get(got, name))
		// A schemaless map whose keys were all removed stays ours, and looks like an atomic one.
		if len(at) == v.depth && field.Get(got, name) == nil {
			for i := range found {
				found[i].Ours = false
			}
		}
		all = append(all, found...)
	}
	return all
}

func (v atomic) items(at field.Path, want, got []any) []Difference {
	var all []Difference
	for i := range want {
		all = append(all, v.differences(at.Child(strconv.Itoa(i)), want[i], got[i])...)
	}
	return all
}

// containsInOrder reports whether got has each item of want, in order. Admission adds to lists.
func (v atomic) containsInOrder(at field.Path, want, got []any) bool {
	i := 0
	for _, item := range got {
		if i < len(want) && len(v.differences(at.Child(strconv.Itoa(i)), want[i], item)) == 0 {
			i++
		}
	}
	return i == len(want)
}

func (v atomic) sameShape(at field.Path, want map[string]any, got any) bool {
	fields, isMap := got.(map[string]any)
	switch {
	case got != nil && !isMap:
		return false
	case v.lenient || len(at) > v.depth:
		return true
	case got == nil:
		// An empty map can mean something, as emptyDir does.
		name := at[len(at)-1]
		return len(want) > 0 || name == "labels" || name == "annotations"
	case v.by == nil:
		return true
	}
	// Someone replaced an atomic map. These are selectors, and one more key selects something else.
	for name, value := range fields {
		if _, wanted := want[name]; !wanted && !empty(value) {
			return false
		}
	}
	return true
}

func (v atomic) sameScalar(at field.Path, want, got any) bool {
	switch {
	case want == got:
		return true
	case got == nil:
		return empty(want) && (v.lenient || len(at) > v.depth)
	case isNumeric(want) && isNumeric(got):
		// A server takes zero for "not set", as it does a Service's targetPort.
		return sameQuantity(want, got) || v.ours && empty(want) && !v.exact.Cover(at)
	case v.lenient && !v.exact.Cover(at):
		return empty(want) || sameQuantity(want, got) || sameTime(want, got)
	}
	// Elsewhere, 1.10 and 1.1 may well be two versions.
	return slices.ContainsFunc(at, quantityFields.Has) && sameQuantity(want, got)
}

func (v atomic) acceptsRespelling(at field.Path, want, got any) bool {
	if v.respelled == nil || v.by == nil || want == got || v.exact.Cover(at) || !isRespelling(want, got) {
		return false
	}
	d := v.difference(at, want, got)
	return slices.ContainsFunc(v.held, func(c owner) bool {
		d.By = c.by
		return !c.ours && v.respelled(d)
	})
}

// isRespelling reports whether got is what a program may write back that has read want as a quantity, a
// duration or a time. Without a unit, only a whole number is: 1.1 is another version than 1.10.
func isRespelling(want, got any) bool {
	if isNumeric(want) && isNumeric(got) || !sameQuantity(want, got) {
		return sameTime(want, got)
	}
	return !strings.Contains(fmt.Sprint(got), ".") || strings.ContainsAny(fmt.Sprint(want, got), "numkKMGTPi")
}

var quantityFields = sets.New("resources", "limits", "requests", "hard", "capacity", "overhead", "sizeLimit", "divisor", "metrics")

// Comparing quantities takes time and memory in proportion to their exponents, and a short commit
// hash such as 12e45678 reads as one.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

func sameQuantity(a, b any) bool {
	var parsed [2]resource.Quantity
	for i, value := range []any{a, b} {
		text := fmt.Sprint(value)
		if hugeExponent.MatchString(text) {
			return false
		}
		q, err := resource.ParseQuantity(text)
		if err != nil {
			return false
		}
		parsed[i] = q
	}
	return parsed[0].Cmp(parsed[1]) == 0
}

func sameTime(a, b any) bool {
	x, y := field.Text(a), field.Text(b)
	if d, err := time.ParseDuration(x); err == nil {
		e, err := time.ParseDuration(y)
		return err == nil && d == e
	}
	s, errS := time.Parse(time.RFC3339, x)
	t, errT := time.Parse(time.RFC3339, y)
	return errS == nil && errT == nil && s.Unix() == t.Unix()
}

func isNumeric(value any) bool {
	_, isInteger := value.(int64)
	_, isFloat := value.(float64)
	return isInteger || isFloat
}

func empty(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return reflect.ValueOf(value).IsZero()
}
