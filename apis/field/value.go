package field

import (
	"slices"
	"strconv"
)

// Get returns the value at path, or nil.
func Get(value any, path ...string) any {
	for _, step := range path {
		switch v := value.(type) {
		case map[string]any:
			value = v[step]
		case []any:
			i, ok := index(v, step)
			if !ok {
				return nil
			}
			value = v[i]
		default:
			return nil
		}
	}
	return value
}

// Text returns the string at path, or "".
func Text(value any, path ...string) string {
	s, _ := Get(value, path...).(string)
	return s
}

// Map returns the map at path, or nil.
func Map(value any, path ...string) map[string]any {
	m, _ := Get(value, path...).(map[string]any)
	return m
}

// List returns the list at path, or nil.
func List(value any, path ...string) []any {
	l, _ := Get(value, path...).([]any)
	return l
}

// Put sets the value at path, making the maps that lead to it. A nil value removes the key or item.
func Put(object map[string]any, value any, path ...string) { put(object, value, path) }

func put(into, value any, path Path) any {
	if len(path) == 0 {
		return value
	}
	step, rest := path[0], path[1:]
	remove := value == nil && len(rest) == 0
	if list, ok := into.([]any); ok {
		i, ok := index(list, step)
		if ok && remove {
			return slices.Delete(list, i, i+1)
		}
		if ok {
			list[i] = put(list[i], value, rest)
		}
		return list
	}
	m, ok := into.(map[string]any)
	switch {
	case remove:
		delete(m, step)
		return into
	case value == nil && m[step] == nil:
		return into
	case !ok:
		m = map[string]any{}
	}
	m[step] = put(m[step], value, rest)
	return m
}

// Rewrite replaces, in place, each scalar below value with what change returns for it.
// The path is only valid during the call.
func Rewrite(value any, change func(Path, any) any) any {
	return rewrite(make(Path, 0, 16), value, change)
}

func rewrite(at Path, value any, change func(Path, any) any) any {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range v {
			v[key] = rewrite(append(at, key), item, change)
		}
	case []any:
		for i, item := range v {
			v[i] = rewrite(append(at, strconv.Itoa(i)), item, change)
		}
	default:
		return change(at, value)
	}
	return value
}

func index(list []any, step string) (int, bool) {
	i, err := strconv.Atoi(step)
	return i, err == nil && i >= 0 && i < len(list)
}
