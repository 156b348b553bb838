// Package value reads, copies and measures the values that JSON decodes to: maps, lists and scalars. path.go has
// field paths, and value.go the rest.
package value

import (
	"fmt"
	"math"
	"unicode/utf8"
)

// Limits on any one value, and on the whole result of a render.
const (
	MaxBytes = 8 << 20
	maxDepth = 200
)

// nodeBytes is the size of a value besides its text, so that many small values count too.
const nodeBytes = 8

// ErrTooLarge is the error for a value past the limits.
var ErrTooLarge = fmt.Errorf("exceeds the limit of %d MiB or %d levels of rendered data", MaxBytes>>20, maxDepth)

// Size estimates the length of v as JSON. It stops counting once it passes MaxBytes. A value that nests deeper than
// maxDepth counts as larger than MaxBytes.
func Size(v any) int { return size(v, 0, maxDepth) }

func size(v any, total, depth int) int {
	if depth == 0 {
		return total + MaxBytes + 1
	}
	total += nodeBytes
	switch v := v.(type) {
	case string:
		total += len(v)
	case []any:
		for _, item := range v {
			if total = size(item, total, depth-1); total > MaxBytes {
				break
			}
		}
	case map[string]any:
		for key, field := range v {
			if total = size(field, total+len(key), depth-1); total > MaxBytes {
				break
			}
		}
	}
	return total
}

// Copy returns v as it would be after a trip through the API server's JSON: whole numbers are
// int64, and strings are valid UTF-8.
func Copy(v any) any { return convert(v, normalizeScalar) }

// CopyObject is Copy for a map. It never returns nil.
func CopyObject(object map[string]any) map[string]any { return convertObject(object, normalizeScalar) }

// Floats returns a copy of v as an upstream function receives it over gRPC, with every number a float64.
func Floats(v any) any { return convert(v, intToFloat) }

func convert(v any, scalar func(any) any) any {
	switch v := v.(type) {
	case map[string]any:
		return convertObject(v, scalar)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = convert(item, scalar)
		}
		return list
	}
	return scalar(v)
}

func convertObject(object map[string]any, scalar func(any) any) map[string]any {
	out := make(map[string]any, len(object))
	for key, field := range object {
		out[key] = convert(field, scalar)
	}
	return out
}

func normalizeScalar(v any) any {
	switch v := v.(type) {
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return int64(v)
		}
	case string:
		if !utf8.ValidString(v) {
			return string([]rune(v))
		}
	}
	return v
}

func intToFloat(v any) any {
	if n, ok := v.(int64); ok {
		return float64(n)
	}
	return v
}

// Overlay merges a copy of src into dst. Maps merge; anything else in src replaces what dst has.
func Overlay(dst, src map[string]any) {
	for key, field := range src {
		from, isMap := field.(map[string]any)
		if into, ok := dst[key].(map[string]any); ok && isMap {
			Overlay(into, from)
		} else {
			dst[key] = Copy(field)
		}
	}
}

// Child returns the map under key, first replacing anything else that is there with an empty one.
func Child(object map[string]any, key string) map[string]any {
	child, _ := object[key].(map[string]any)
	if child == nil {
		child = map[string]any{}
		object[key] = child
	}
	return child
}

// At returns what lies under a chain of keys if it is a T, and otherwise T's zero value.
func At[T any](object map[string]any, keys ...string) T {
	var v any = object
	for _, key := range keys {
		parent, _ := v.(map[string]any)
		v = parent[key]
	}
	t, _ := v.(T)
	return t
}

// Condition returns a resource's condition of a type, or nil.
func Condition(object map[string]any, conditionType string) map[string]any {
	for _, item := range At[[]any](object, "status", "conditions") {
		if c, _ := item.(map[string]any); c["type"] == conditionType {
			return c
		}
	}
	return nil
}

// ConditionStatus returns the status of a resource's condition, which is Unknown if it has none.
func ConditionStatus(object map[string]any, conditionType string) string {
	if status, ok := Condition(object, conditionType)["status"].(string); ok {
		return status
	}
	return "Unknown"
}

// Describe names v's type, with its article, for a message.
func Describe(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case int64, float64:
		return "a number"
	case []any:
		return "a list"
	default:
		return "an object"
	}
}
