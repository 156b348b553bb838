package compare

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
)

// LastApplied is the annotation in which a client-side apply keeps its manifest.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Disown prepares for an apply of manifest by manager. The server keeps a field that an apply drops for
// as long as another manager holds it too, as the one that a resource was adopted from does. Disown
// returns the managedFields in which the managers that give way have lost such fields, and whether
// they differ from live's. What manager never applied stays as it is, and with whoever holds it, and so
// do the spared fields.
func Disown(live, manifest map[string]any, manager string, spared field.Patterns, givesWay func(Manager) bool) (entries []any, changed bool) {
	managers, all := Managers(live), field.List(live, "metadata", "managedFields")
	ours := slices.IndexFunc(managers, func(m Manager) bool { return m.Name == manager && m.Applies && m.Subresource == "" })
	if ours < 0 {
		return all, false
	}
	for i, m := range managers {
		if m.Name == manager || !givesWay(m) {
			entries = append(entries, all[i])
			continue
		}
		var stated any
		if !m.Applies && m.Holds("metadata", "annotations", LastApplied) {
			_ = json.Unmarshal([]byte(field.Text(live, "metadata", "annotations", LastApplied)), &stated) // Without it, all counts as stated.
		}
		entry, fields := maps.Clone(field.Map(all[i])), runtime.DeepCopyJSON(m.Fields)
		changed = disown(nil, spared, fields, managers[ours].Fields, manifest, stated) || changed
		if entry["fieldsV1"] = fields; len(fields) > 0 {
			entries = append(entries, entry)
		}
	}
	return entries, changed
}

// disown takes out of theirs what is in ours and not in want. Stated is their own manifest at this
// place, if that is known.
func disown(at field.Path, spared field.Patterns, theirs, ours map[string]any, want, stated any) (changed bool) {
	for name := range ours {
		step, isField := strings.CutPrefix(name, "f:")
		if !isField {
			step = field.Wildcard
		}
		at, below := at.Child(step), field.Map(theirs, name)
		if name == itself || below == nil || spared.Cover(at) {
			continue
		}
		wanted, said := named(want, name), named(stated, name)
		lost := disown(at, spared, below, field.Map(ours, name), wanted, said)
		if changed = changed || lost; wanted != nil {
			if lost && len(below) == 0 {
				delete(theirs, name) // An empty set would claim the field as a whole.
			}
			continue
		}
		// An update comes to hold the server's defaults too, which would keep the dropped field alive.
		maps.DeleteFunc(below, func(part string, _ any) bool {
			unstated := said != nil && part != itself && named(said, part) == nil
			changed = changed || unstated
			return unstated
		})
		if !isField || len(below) == 0 || len(below) == 1 && below[itself] != nil {
			delete(theirs, name)
			changed = true
		}
	}
	return changed
}

// StatedOnly reports whether the manager's own manifest is known to have had no field beyond this one's. An
// update also holds the server's defaults, so there it goes by the annotation LastApplied.
func (m Manager) StatedOnly(manifest, live map[string]any) bool {
	if m.Applies {
		return covers(manifest, m.Fields)
	}
	var stated map[string]any
	err := json.Unmarshal([]byte(field.Text(live, "metadata", "annotations", LastApplied)), &stated)
	return err == nil && len(stated) > 0 && Subset{}.Holds(stated, manifest)
}

// covers reports whether value has all that a FieldsV1 names.
func covers(value any, fields map[string]any) bool {
	for name := range fields {
		if below := named(value, name); name != itself && (below == nil || !covers(below, field.Map(fields, name))) {
			return false
		}
	}
	return true
}

// named returns the field or item of value that has this name in a FieldsV1, or nil. An item may leave
// a key to its default, as a port does with its protocol.
func named(value any, name string) any {
	kind, text, _ := strings.Cut(name, ":")
	if kind == "f" {
		return field.Map(value)[text]
	}
	var id any
	if json.Unmarshal([]byte(text), &id) != nil {
		return nil
	}
	for _, item := range field.List(value) {
		given := id
		if keys := maps.Clone(field.Map(id)); keys != nil {
			maps.DeleteFunc(keys, func(key string, _ any) bool { return field.Get(item, key) == nil || field.Get(item, key) == "" })
			given = keys
		}
		if identifies(given, item) && !otherProtocol(item, id) {
			return item
		}
	}
	return nil
}
