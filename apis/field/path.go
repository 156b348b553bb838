// Package field reads the field paths that users write in Axle's API, and the values at them.
package field

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path leads to a field. A step is a key or, where it meets a list, an index. In a pattern, the
// step "*" stands for any one.
type Path []string

// Wildcard is the step of a pattern that stands for any one.
const Wildcard = "*"

// Parse reads a path such as spec.containers[*].image or metadata.labels[app.kubernetes.io/name].
func Parse(text string) (Path, error) {
	if strings.HasPrefix(text, "/") {
		return nil, fmt.Errorf("field path %q: separate fields with dots, as in spec.replicas", text)
	}
	var path Path
	for rest := strings.TrimPrefix(text, "."); ; {
		var step string
		if inner, bracketed := strings.CutPrefix(rest, "["); bracketed {
			var closed bool
			if step, rest, closed = strings.Cut(inner, "]"); !closed {
				return nil, fmt.Errorf("field path %q: a bracket is not closed", text)
			}
			step = strings.Trim(step, `'"`)
		} else {
			end := strings.IndexAny(rest, ".[]")
			if end < 0 {
				end = len(rest)
			}
			step, rest = rest[:end], rest[end:]
		}
		if step == "" {
			return nil, fmt.Errorf("field path %q: a field name is missing", text)
		}
		path = append(path, step)
		switch {
		case rest == "":
			return path, nil
		case rest[0] == '.':
			rest = rest[1:]
		case rest[0] != '[':
			return nil, fmt.Errorf("field path %q: unexpected %q", text, rest[:1])
		}
	}
}

// String gives the form that Parse reads.
func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		_, err := strconv.Atoi(step)
		switch {
		case err == nil || step == Wildcard || strings.ContainsAny(step, "./["):
			b.WriteString("[" + step + "]")
		case i > 0:
			b.WriteString("." + step)
		default:
			b.WriteString(step)
		}
	}
	return b.String()
}

// Child returns the path one step further.
func (p Path) Child(step string) Path { return append(slices.Clip(p), step) }

// Patterns select fields, each with all that lies below it.
type Patterns []Path

// ParseAll parses each text.
func ParseAll(texts []string) (Patterns, error) {
	var all Patterns
	for _, text := range texts {
		path, err := Parse(text)
		if err != nil {
			return nil, err
		}
		all = append(all, path)
	}
	return all, nil
}

// Cover reports whether all of the field is selected.
func (ps Patterns) Cover(path Path) bool {
	return slices.ContainsFunc(ps, func(p Path) bool { return len(p) <= len(path) && aligned(p, path) })
}

// Touch reports whether the field, or any part of it, is selected.
func (ps Patterns) Touch(path Path) bool {
	return slices.ContainsFunc(ps, func(p Path) bool { return aligned(p, path) })
}

func aligned(pattern, path Path) bool {
	for i := range min(len(pattern), len(path)) {
		if pattern[i] != Wildcard && pattern[i] != path[i] {
			return false
		}
	}
	return true
}
