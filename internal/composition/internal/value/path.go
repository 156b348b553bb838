package value

import (
	"errors"
	"fmt"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
)

// A Path is a parsed field path. Package fieldpath parses again on every access, which would be
// most of a render's time.
type Path struct {
	text     string
	segments fieldpath.Segments
}

// ParsePath parses a path such as spec.items[0].labels[example.org/team].
func ParsePath(text string) (Path, error) {
	segments, err := fieldpath.Parse(text)
	switch {
	case err != nil:
		return Path{}, fmt.Errorf("%q is not a field path: %w", text, err)
	case len(segments) == 0:
		return Path{}, errors.New("is required")
	case len(segments) > maxDepth:
		return Path{}, fmt.Errorf("is longer than the limit of %d fields", maxDepth)
	}
	return Path{text, segments}, nil
}

func (p Path) String() string { return p.text }

// IsZero reports whether p is no path.
func (p Path) IsZero() bool { return p.segments == nil }

// Get returns the value at p, without copying it. A field that is null counts as found, and a field below a null
// does not.
func (p Path) Get(object map[string]any) (v any, found bool, err error) {
	v = object
	for i, s := range p.segments {
		if v == nil {
			return nil, false, nil
		}
		if s.Type == fieldpath.SegmentIndex {
			list, ok := v.([]any)
			if !ok {
				return nil, false, p.mismatch(i, v, "a list")
			}
			if s.Index >= uint(len(list)) {
				return nil, false, nil
			}
			v = list[s.Index]
			continue
		}
		parent, ok := v.(map[string]any)
		if !ok {
			return nil, false, p.mismatch(i, v, "an object")
		}
		if v, ok = parent[s.Field]; !ok {
			return nil, false, nil
		}
	}
	return v, true, nil
}

// Set stores v at p, without copying it. It creates maps and lengthens lists on the way.
func (p Path) Set(object map[string]any, v any) error {
	_, err := p.set(object, 0, v)
	return err
}

func (p Path) set(container any, i int, v any) (any, error) {
	if i == len(p.segments) {
		return v, nil
	}
	s := p.segments[i]
	if s.Type == fieldpath.SegmentField {
		parent, ok := container.(map[string]any)
		if !ok && container != nil {
			return nil, p.mismatch(i, container, "an object")
		}
		field, err := p.set(parent[s.Field], i+1, v)
		if err != nil {
			return nil, err
		}
		if parent == nil {
			parent = map[string]any{}
		}
		parent[s.Field] = field
		return parent, nil
	}
	list, ok := container.([]any)
	if !ok && container != nil {
		return nil, p.mismatch(i, container, "a list")
	}
	if s.Index > fieldpath.DefaultMaxFieldPathIndex {
		return nil, fmt.Errorf("index %d is past the limit of %d", s.Index, fieldpath.DefaultMaxFieldPathIndex)
	}
	list = append(list, make([]any, max(0, int(s.Index)+1-len(list)))...)
	item, err := p.set(list[s.Index], i+1, v)
	if err != nil {
		return nil, err
	}
	list[s.Index] = item
	return list, nil
}

// Size is the most that Set adds to an object besides the value.
func (p Path) Size() int {
	size := len(p.text)
	for _, s := range p.segments {
		size += nodeBytes * (1 + int(min(s.Index, fieldpath.DefaultMaxFieldPathIndex)))
	}
	return size
}

// Expand returns the existing fields that a path with [*] stands for, or else p itself.
func (p Path) Expand(object map[string]any) ([]Path, error) {
	if !strings.Contains(p.text, "[*]") {
		return []Path{p}, nil
	}
	texts, err := fieldpath.Pave(object).ExpandWildcards(p.text)
	if err != nil {
		return nil, err
	}
	if len(texts) == 0 {
		return nil, errors.New("the wildcard matches no existing field")
	}
	paths := make([]Path, len(texts))
	for i, text := range texts {
		if paths[i], err = ParsePath(text); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (p Path) mismatch(i int, got any, want string) error {
	if i == 0 {
		return fmt.Errorf("%s must start with a field's name", p.text)
	}
	return fmt.Errorf("%s is %s, not %s", p.segments[:i], Describe(got), want)
}
