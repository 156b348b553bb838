package compare

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/axle-hub/axle/apis/field"
)

// Extra is a field or list item that a resource has beyond its manifest, and that an apply leaves in place.
type Extra struct {
	// Path counts list items as the merged resource does.
	Path field.Path
	// Parts can be removed without it.
	Parts []Extra
}

// Merger works out what a forced server-side apply would make of a resource, which the server does
// not tell when it refuses the result. As in a Comparison, managed fields stand in for the schema.
type Merger struct {
	// Manager is ours.
	Manager string
	// Spared fields, and those of a manager for which Spares is true, are no extras.
	Spared field.Patterns
	Spares func(Manager) bool
}

// Merge returns the merged resource, which shares values with both arguments, and its extras.
func (m Merger) Merge(manifest, live map[string]any) (map[string]any, []Extra) {
	return m.fields(position{held: ownersOf(live, m.Manager)}, manifest, live)
}

// position is where a value is, with list items counted as the merged resource does and as the manifest does.
type position struct {
	merged, stated field.Path
	held           owners
}

func (p position) field(name string) position {
	return position{p.merged.Child(name), p.stated.Child(name), p.held.field(name)}
}

func (m Merger) merge(at position, want, got any) (any, []Extra) {
	if fields, ok := got.(map[string]any); ok && (want == nil || field.Map(want) != nil) && (len(at.held) == 0 || at.held.inParts()) {
		return m.fields(at, field.Map(want), fields)
	}
	if items, ok := got.([]any); ok && (want == nil || field.List(want) != nil) {
		if keys := keysOf(at.held, field.List(want), items); len(keys) > 0 {
			return m.items(at, field.List(want), items, keys)
		}
	}
	return cmp.Or(want, got), nil
}

// keysOf returns nothing for an atomic list. One that nobody holds is taken to be keyed by name, if it can be.
func keysOf(held owners, want, got []any) itemOwners {
	nameless := func(item any) bool { return field.Text(item, "name") == "" }
	if len(held) > 0 || slices.ContainsFunc(want, nameless) || slices.ContainsFunc(got, nameless) {
		return held.items()
	}
	return itemOwners{{id: map[string]any{"name": nil}}}
}

func (m Merger) fields(at position, want, got map[string]any) (map[string]any, []Extra) {
	merged := make(map[string]any, len(got))
	maps.Copy(merged, want)
	var all []Extra
	for _, name := range slices.Sorted(maps.Keys(got)) {
		below := at.field(name)
		if want[name] == nil && below.held.ours() && below.held.other() == nil {
			delete(merged, name)
			continue
		}
		value, extras := m.merge(below, want[name], got[name])
		if want[name] == nil && !m.spared(below) {
			extras = []Extra{{below.merged, extras}}
		}
		merged[name], all = value, append(all, extras...)
	}
	return merged, all
}

// items has the manifest's items in its order, and each other item after the one that it follows now.
func (m Merger) items(at position, want, got []any, keys itemOwners) (merged []any, all []Extra) {
	held, paired := at.held.items(), pair(want, got, keys)
	merged = []any{}
	add := func(index int, wanted, item any) {
		below := position{at.merged.Child(strconv.Itoa(len(merged))), at.stated.Child(strconv.Itoa(index)), held.on(item)}
		value, extras := m.merge(below, wanted, item)
		if wanted == nil && !m.spared(below) {
			// Without one of its plain fields, such as a port's name, an item would be another that nobody asked for.
			extras = []Extra{{below.merged, slices.DeleteFunc(extras, func(e Extra) bool {
				part := field.Get(item, e.Path[len(below.merged):]...)
				return field.Map(part) == nil && field.List(part) == nil
			})}}
		}
		merged, all = append(merged, value), append(all, extras...)
	}
	addOthers := func(from int) {
		for j := from; j < len(got) && !slices.Contains(paired, j); j++ {
			// An apply replaces all the items that have the keys of one of its own.
			id, complete := held.id(got[j])
			duplicate := len(held) > 0 && complete && slices.ContainsFunc(paired, func(k int) bool { return k >= 0 && identifies(id, got[k]) })
			if on := held.on(got[j]); !duplicate && (!on.ours() || on.othersHoldItself()) {
				add(j, nil, got[j])
			}
		}
	}
	addOthers(0)
	for i, j := range paired {
		if j < 0 {
			merged = append(merged, want[i])
			continue
		}
		add(i, want[i], got[j])
		addOthers(j + 1)
	}
	return merged, all
}

func (m Merger) spared(at position) bool {
	return m.Spared.Touch(at.merged) || m.Spared.Touch(at.stated) ||
		slices.ContainsFunc(at.held, func(c owner) bool { return !c.ours && m.Spares(*c.by) })
}

// Without returns a resource without the fields and items at these paths, and leaves the original as it is.
func Without(resource map[string]any, paths []field.Path) map[string]any {
	return field.Map(without(resource, paths))
}

func without(value any, paths []field.Path) any {
	if len(paths) == 0 {
		return value
	}
	below := func(step string) (rest []field.Path, removed bool) {
		for _, path := range paths {
			if path[0] == step {
				rest, removed = append(rest, path[1:]), removed || len(path) == 1
			}
		}
		return rest, removed
	}
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for name, item := range value {
			if rest, removed := below(name); !removed {
				kept[name] = without(item, rest)
			}
		}
		return kept
	case []any:
		kept := make([]any, 0, len(value))
		for i, item := range value {
			if rest, removed := below(strconv.Itoa(i)); !removed {
				kept = append(kept, without(item, rest))
			}
		}
		return kept
	}
	return value
}

// Patch returns the JSON merge patch that turns one resource into the other.
func Patch(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for name := range from {
		if to[name] == nil {
			patch[name] = nil
		}
	}
	for name, value := range to {
		switch {
		case reflect.DeepEqual(from[name], value):
		case field.Map(from[name]) != nil && field.Map(value) != nil:
			patch[name] = Patch(field.Map(from[name]), field.Map(value))
		default:
			patch[name] = value
		}
	}
	return patch
}
