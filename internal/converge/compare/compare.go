// Package compare finds where a live resource differs from its manifest, and which field manager
// holds each field.
//
// Start with Comparison, which needs the resource's managed fields, or with Subset, which does not.
// Merger and Disown prepare the writes that an apply alone cannot make.
package compare

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/axle-hub/axle/apis/field"
)

// Difference is a field that a manifest sets and that has another value in the resource.
type Difference struct {
	// Path counts list items as the manifest does.
	Path field.Path
	// Got is nil if the field is absent.
	Want, Got any
	// Ours is true if our manager still holds the field. Then nobody has changed it since our last
	// apply: either the manifest is newer, or the server stored something else than it was sent.
	Ours bool
	// Part is true inside a value that can only be held whole.
	Part bool
	// By is the other manager that holds the field, if there is one.
	By *Manager
}

// Comparison finds differences without a schema or a dry run. Whoever changes or removes a field
// takes it out of our manager's set, so a field that left the set is compared strictly, and one
// that is still there is allowed all that servers do to values.
type Comparison struct {
	// Manager is ours.
	Manager string
	// Exact selects fields that are compared strictly even while they are ours.
	Exact field.Patterns
	// Lost, if set, is told who holds a field that has the manifest's value but is not ours.
	Lost func(by *Manager)
	// Respelled, if set, is asked about a quantity or a duration that another manager holds in another
	// spelling, with each such manager. If it returns true, that is no difference.
	Respelled func(Difference) bool
}

// Differences compares a manifest with a live resource. Items of one list come in order.
func (c Comparison) Differences(manifest, live map[string]any) []Difference {
	all := ownersOf(live, c.Manager)
	w := walker{Comparison: c, untracked: !all.ours()}
	w.fields(nil, manifest, live, all)
	return w.found
}

type walker struct {
	Comparison
	// untracked is true if the resource has no record of our apply, as after a restore.
	untracked bool
	found     []Difference
}

func (w *walker) walk(at field.Path, want, got any, held owners) {
	switch want := want.(type) {
	case nil:
		return
	case map[string]any:
		if held.inParts() || len(held) == 0 && len(want) > 0 {
			w.fields(at, want, got, held)
			return
		}
	case []any:
		if items := held.items(); len(items) > 0 {
			w.items(at, want, field.List(got), items)
			return
		}
	}
	v := atomic{
		depth: len(at), ours: held.ours(), by: held.other(), held: held,
		lenient: held.ours() || w.untracked, exact: w.Exact, respelled: w.Respelled,
	}
	differences := v.differences(at, want, got)
	if len(differences) == 0 && !v.ours && v.by != nil && w.Lost != nil && !empty(want) {
		w.Lost(v.by)
	}
	w.found = append(w.found, differences...)
}

func (w *walker) fields(at field.Path, want map[string]any, got any, held owners) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		w.walk(at.Child(name), want[name], field.Get(got, name), held.field(name))
	}
}

// items compares a list whose items have keys, and to which others may add.
func (w *walker) items(at field.Path, want, got []any, held itemOwners) {
	for i, j := range pair(want, got, held) {
		at := at.Child(strconv.Itoa(i))
		if j < 0 {
			if want[i] != nil {
				w.found = append(w.found, Difference{Path: at, Want: want[i], Ours: held.on(want[i]).ours()})
			}
			continue
		}
		on := held.on(got[j])
		if !on.ours() && on.other() != nil {
			if duplicate := duplicateOf(j, got, held); duplicate != nil {
				w.found = append(w.found, Difference{Path: at, Want: want[i], Got: duplicate, By: on.other()})
				continue
			}
		}
		w.walk(at, want[i], got[j], on)
	}
}

// duplicateOf returns another item with the keys of got[j], or nil. An update may add one, and of two
// environment variables of one name the last wins.
func duplicateOf(j int, got []any, held itemOwners) any {
	id, complete := held.id(got[j])
	for k, item := range got {
		if complete && k != j && identifies(id, item) {
			return item
		}
	}
	return nil
}

// pair returns the index of the live item, or -1, for each item of the manifest. An item that leaves a
// key to its default, as a port does with its protocol, chooses last.
func pair(want, got []any, held itemOwners) []int {
	paired := slices.Repeat([]int{-1}, len(want))
	taken := make([]bool, len(got))
	for _, round := range []struct{ complete, ours bool }{{complete: true}, {ours: true}, {}} {
		for i := range want {
			if paired[i] >= 0 {
				continue
			}
			id, complete := held.id(want[i])
			if complete != round.complete {
				continue
			}
			for j, item := range got {
				if !taken[j] && identifies(id, item) && (complete || !otherProtocol(want[i], item)) && (!round.ours || held.on(item).ours()) {
					paired[i], taken[j] = j, true
					break
				}
			}
		}
	}
	return paired
}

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
	if want == got || roundsTo(want, got) || roundsTo(got, want) {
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

// roundsTo reports whether a float is the nearest to an integer. Two integers are never compared in this
// way, since above 2^53 several round to one float.
func roundsTo(integer, float any) bool {
	i, ok := integer.(int64)
	return ok && float == float64(i)
}
