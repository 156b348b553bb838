package compare

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
)

// Manager is one entry of a resource's managedFields.
type Manager struct {
	Name        string
	Subresource string
	// Applies is true for a server-side apply, and false for an update.
	Applies bool
	Time    time.Time
	// Fields is in the FieldsV1 format.
	Fields map[string]any
}

// Managers returns a resource's managedFields, in order.
func Managers(resource map[string]any) []Manager {
	entries := field.List(resource, "metadata", "managedFields")
	managers := make([]Manager, len(entries))
	for i, entry := range entries {
		at, _ := time.Parse(time.RFC3339, field.Text(entry, "time")) // The time is optional.
		managers[i] = Manager{
			Name:        field.Text(entry, "manager"),
			Subresource: field.Text(entry, "subresource"),
			Applies:     field.Text(entry, "operation") == "Apply",
			Time:        at,
			Fields:      field.Map(entry, "fieldsV1"),
		}
	}
	return managers
}

// Holds reports whether the manager holds the field, whose path must not lead through a list.
func (m Manager) Holds(path ...string) bool {
	fields := m.Fields
	for _, step := range path {
		fields = field.Map(fields, "f:"+step)
	}
	return fields != nil
}

var (
	// deployers are the managers of Helm, Argo CD and Flux. The last is the server's name for whoever
	// wrote a resource that had no record of its managers.
	deployers = []string{
		"helm", "argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller",
		"before-first-apply",
	}
	// editors are the managers of what people edit resources with, besides kubectl. A client that names
	// no manager gets the first word of its user agent, which is Mozilla for a browser.
	editors = []string{"oc", "k9s", "Mozilla", "dashboard", "headlamp", "node-fetch", "curl", "argocd-server"}
)

// Deploys reports whether the manager is kubectl, Helm, Argo CD or Flux.
func (m Manager) Deploys() bool {
	return m.Subresource == "" && (strings.HasPrefix(m.Name, "kubectl") || slices.Contains(deployers, m.Name))
}

// IsController reports whether the manager is none of the tools that people write resources with.
// Controllers have too many names to be listed.
func (m Manager) IsController() bool { return !m.Deploys() && !slices.Contains(editors, m.Name) }

// owner is one manager, with what it holds at and below a field.
type owner struct {
	by     *Manager
	ours   bool
	fields map[string]any
}

// owners are all the owners of one field. They stand in for the resource's schema: a value that
// nobody holds in parts is atomic.
type owners []owner

// itself is the name under which a manager holds a map or an item as such, besides fields of it.
const itself = "."

// ownersOf returns the owners of a whole resource. The entries of the given manager are ours.
func ownersOf(live map[string]any, manager string) owners {
	managers := Managers(live)
	all := make(owners, len(managers))
	for i := range managers {
		all[i] = owner{by: &managers[i], ours: managers[i].Name == manager, fields: managers[i].Fields}
	}
	return all
}

func (all owners) field(name string) owners {
	var below owners
	for _, c := range all {
		if c.fields = field.Map(c.fields, "f:"+name); c.fields != nil {
			below = append(below, c)
		}
	}
	return below
}

func (all owners) inParts() bool {
	return slices.ContainsFunc(all, func(c owner) bool { return len(c.fields) > 0 })
}

func (all owners) ours() bool {
	return slices.ContainsFunc(all, func(c owner) bool { return c.ours })
}

// othersHoldItself reports whether an item stays when we drop it. Holding fields of it does not keep it.
func (all owners) othersHoldItself() bool {
	return slices.ContainsFunc(all, func(c owner) bool { return !c.ours && (len(c.fields) == 0 || c.fields[itself] != nil) })
}

// other returns the manager, not ours, that wrote last.
func (all owners) other() *Manager {
	var last *Manager
	for _, c := range all {
		if !c.ours && (last == nil || !c.by.Time.Before(last.Time)) {
			last = c.by
		}
	}
	return last
}

// itemOwner is an owner of the list item that has these keys or, in a set, this value.
type itemOwner struct {
	owner
	id any
}

type itemOwners []itemOwner

func (all owners) items() itemOwners {
	var items itemOwners
	for _, c := range all {
		for name := range c.fields {
			item := itemOwner{owner: owner{by: c.by, ours: c.ours, fields: field.Map(c.fields, name)}}
			kind, id, _ := strings.Cut(name, ":")
			if (kind == "k" || kind == "v") && json.Unmarshal([]byte(id), &item.id) == nil {
				items = append(items, item)
			}
		}
	}
	return items
}

func (is itemOwners) on(item any) owners {
	var on owners
	for _, i := range is {
		if identifies(i.id, item) {
			on = append(on, i.owner)
		}
	}
	return on
}

// id returns the part of item that identifies it, and whether the server has no key left to default.
func (is itemOwners) id(item any) (id any, complete bool) {
	fields, ok := item.(map[string]any)
	if !ok {
		return item, true
	}
	keys := map[string]any{}
	complete = true
	for _, i := range is {
		for name := range field.Map(i.id) {
			if value := fields[name]; value != nil && value != "" {
				keys[name] = value
			} else {
				complete = false
			}
		}
	}
	return keys, complete
}

// otherProtocol reports whether a port that leaves its protocol to the default, which is TCP, is not this item.
func otherProtocol(port, item any) bool {
	protocol := field.Text(item, "protocol")
	return field.Text(port, "protocol") == "" && (protocol == "UDP" || protocol == "SCTP")
}

func identifies(id, item any) bool {
	keys, ok := id.(map[string]any)
	if !ok {
		return reflect.DeepEqual(id, item)
	}
	for name, value := range keys {
		if !reflect.DeepEqual(value, field.Get(item, name)) {
			return false
		}
	}
	return true
}
