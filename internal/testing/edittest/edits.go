// Package edittest generates sequences of edits to two claims, and checks that none loses a resource.
// The same sequences run on a model of the decision and on real API servers.
package edittest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// A Resource is one that an entry may render.
type Resource struct {
	Name string
	// Data is true for a volume claim. Orphan is its Object's deletion policy. Existing is true if it is
	// there before the first edit.
	Data, Orphan, Existing bool
}

// Resources are all that the edits choose from.
var Resources = []Resource{
	{Name: "data-a", Data: true}, {Name: "data-b", Data: true}, {Name: "data-c", Data: true},
	{Name: "plain-a"}, {Name: "plain-b"}, {Name: "plain-c"},
	{Name: "orphan-data", Data: true, Orphan: true}, {Name: "orphan-plain", Orphan: true},
	{Name: "existing-data", Data: true, Existing: true}, {Name: "existing-plain", Existing: true},
}

// A Claim maps the entries of its render to their resources.
type Claim map[string]Resource

// A State is what the two claims want. No resource is in it twice.
type State [2]Claim

// Wants reports whether either claim wants the resource.
func (s State) Wants(r Resource) bool { return s[0].Wants(r) || s[1].Wants(r) }

// Wants reports whether an entry renders the resource.
func (c Claim) Wants(r Resource) bool { return slices.Contains(slices.Collect(maps.Values(c)), r) }

func (s State) clone() State { return State{maps.Clone(s[0]), maps.Clone(s[1])} }

// An Op is a kind of edit.
type Op string

// Ops.
const (
	Insert  Op = "insert"
	Drop    Op = "drop"
	Rename  Op = "rename"  // an entry gets another name
	Reorder Op = "reorder" // the entries pass their resources on, as in a list that shifts
	Move    Op = "move"    // a resource goes to the other claim
	Typo    Op = "typo"    // an entry names another resource of its kind
	Undo    Op = "undo"    // a drop and a rename go on trial, and are undone
	Restart Op = "restart"
	Restore Op = "restore"
	Delete  Op = "delete"  // a claim is deleted by name, and made again empty
	Confirm Op = "confirm" // a person deletes all that is retained
)

var ops = []Op{Insert, Drop, Rename, Reorder, Move, Typo, Undo, Restart, Restore, Delete, Confirm}

// An Edit leads from one state to the next.
type Edit struct {
	Op Op
	// Claim is the one that is edited or deleted, or that a resource moves from.
	Claim         int
	Before, After State
	// Trial is what an Undo tries, before it returns to After.
	Trial State
}

type generator struct {
	*rand.Rand
	entries int
}

// Generate returns a first edit that fills both claims, and n more. Each round of them has every op.
func Generate(r *rand.Rand, n int) []Edit {
	g := generator{Rand: r}
	first := Edit{Op: Insert, Before: State{{}, {}}, After: State{{}, {}}}
	for i, resource := range Resources {
		if i%4 != 2 {
			first.After[g.IntN(2)][g.entry()] = resource
		}
	}
	edits := []Edit{first}
	for len(edits) <= n {
		for _, i := range g.Perm(len(ops)) {
			edits = append(edits, g.edit(ops[i], edits[len(edits)-1].After))
		}
	}
	return edits[:n+1]
}

func (g *generator) entry() string {
	g.entries++
	return fmt.Sprint("entry-", g.entries)
}

func (g *generator) edit(op Op, before State) Edit {
	e := Edit{Op: op, Claim: g.IntN(2), Before: before, After: before.clone()}
	if op != Insert && len(before[e.Claim]) < 2 && len(before[1-e.Claim]) >= 2 {
		e.Claim = 1 - e.Claim
	}
	claim := e.After[e.Claim]
	entries := slices.Sorted(maps.Keys(claim))
	g.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	unwanted := slices.DeleteFunc(slices.Clone(Resources), before.Wants)
	g.Shuffle(len(unwanted), func(i, j int) { unwanted[i], unwanted[j] = unwanted[j], unwanted[i] })
	if op == Undo {
		e.Trial = before.clone()
		claim = e.Trial[e.Claim]
	}
	switch {
	case op == Insert:
		for _, r := range unwanted[:min(len(unwanted), 4)] {
			claim[g.entry()] = r
		}
	case op == Delete:
		clear(claim)
	case len(entries) == 0:
	case op == Drop:
		delete(claim, entries[0])
	case op == Rename:
		claim[g.entry()] = claim[entries[0]]
		delete(claim, entries[0])
	case op == Undo:
		claim[g.entry()] = claim[entries[len(entries)-1]]
		delete(claim, entries[0])
		delete(claim, entries[len(entries)-1])
	case op == Reorder:
		for i, entry := range entries {
			claim[entry] = before[e.Claim][entries[(i+1)%len(entries)]]
		}
	case op == Move:
		e.After[1-e.Claim][g.entry()] = claim[entries[0]]
		delete(claim, entries[0])
	case op == Typo:
		was := claim[entries[0]]
		if i := slices.IndexFunc(unwanted, func(r Resource) bool { return r.Data == was.Data && r.Orphan == was.Orphan }); i >= 0 {
			claim[entries[0]] = unwanted[i]
		}
	}
	return e
}
