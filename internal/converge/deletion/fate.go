// Package deletion decides what becomes of a resource that its holder lets go. A holder is what wants
// a resource: an Object, a claim, a composite, a Source or a package. The package makes no request.
// Start with Decide.
package deletion

// A Fate is what becomes of a resource.
type Fate string

const (
	// HandedOver leaves the resource in place for another holder.
	HandedOver Fate = "HandedOver"
	// Left takes Axle's marks off the resource, and keeps its values.
	Left Fate = "Left"
	// Retained keeps the resource, with a record on the hub, until a person confirms its deletion.
	Retained Fate = "Retained"
	// Deleted deletes the resource.
	Deleted Fate = "Deleted"
	// Deferred puts the decision off until what replaces the resource is Healthy.
	Deferred Fate = "Deferred"
)

// A Cause is why a holder lets a resource go. Causes are stored, and never renamed.
type Cause string

const (
	// ByName: its claim, its top composite or its own uncomposed Object was deleted.
	ByName Cause = "DeletedByName"
	// Confirmed: a person asked for a retained resource to be deleted.
	Confirmed Cause = "Confirmed"
	// Orphaned: its holder was deleted with --cascade=orphan, or by the garbage collector after a restore.
	Orphaned Cause = "Orphaned"
	// CRDDeleted: its holder goes because the holder's CRD is being deleted.
	CRDDeleted Cause = "CRDDeleted"
	// LeftRender: a Composition no longer renders it.
	LeftRender Cause = "LeftRender"
	// LeftFolder: a Source's folder no longer has it.
	LeftFolder Cause = "LeftFolder"
	// TargetChanged: its Object now names another resource.
	TargetChanged Cause = "TargetChanged"
	// NamespaceDeleted: its claim's namespace on the hub was deleted.
	NamespaceDeleted Cause = "NamespaceDeleted"
	// Moved: its copy of a claim moved or failed over to another spoke.
	Moved Cause = "Moved"
	// WantedElsewhere: a claim in another namespace wants it, and may not take it over. Whoever deleted its
	// own claim may have meant to move it.
	WantedElsewhere Cause = "WantedElsewhere"
	// Recreated: an immutable field has changed, and its Object would make it anew.
	Recreated Cause = "Recreated"
)

// Asked reports whether a person named what is to be deleted.
func (c Cause) Asked() bool { return c == ByName || c == Confirmed }

// Orphans reports whether the holder goes without its resources.
func (c Cause) Orphans() bool { return c == Orphaned || c == CRDDeleted }

// An Origin is who created a resource.
type Origin int

const (
	// Made is a resource that this hub created.
	Made Origin = iota
	// Adopted is one that was there before.
	Adopted
	// OtherHub is one that another hub delivers.
	OtherHub
)

// Facts are all that a resource's fate depends on.
type Facts struct {
	Cause Cause
	// Wanted is true if another holder wants the resource.
	Wanted bool
	// Replacing is true while what replaces the resource is not Healthy, or may yet be undone.
	Replacing bool
	// OrphanPolicy is true if the holder's policies forbid the deletion.
	OrphanPolicy bool
	Origin       Origin
	// Owned makes an adopted resource count as made.
	Owned bool
	// HoldsData is true if deleting the resource would lose something that cannot be rendered again.
	HoldsData bool
	// DeleteData is true in an Environment whose dataPolicy is Delete.
	DeleteData bool
}

type rule struct {
	name    string
	applies func(Facts) bool
	fate    Fate
}

// rules are tried in order.
var rules = []rule{
	{"wanted", func(f Facts) bool { return f.Wanted }, HandedOver},
	{"replacing", func(f Facts) bool { return f.Replacing }, Deferred},
	{"orphaned", func(f Facts) bool { return f.OrphanPolicy || f.Cause.Orphans() }, Left},
	{"not made here", func(f Facts) bool { return f.Origin == OtherHub || f.Origin == Adopted && !f.Owned }, Left},
	{"holds data", func(f Facts) bool { return f.HoldsData && !f.Cause.Asked() && !f.DeleteData }, Retained},
	{"any other", func(Facts) bool { return true }, Deleted},
}

// Decide returns a resource's fate. Every path that deletes a user's resource asks it first.
func Decide(f Facts) Fate { return decide(rules, f) }

func decide(rules []rule, f Facts) Fate {
	for _, r := range rules {
		if r.applies(f) {
			return r.fate
		}
	}
	return Left
}
