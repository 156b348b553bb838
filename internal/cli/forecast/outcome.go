// Package forecast says ahead of time, and in words, what package deletion will decide. It sees no
// spoke, so a fate that depends on a resource's contents is given with that condition.
package forecast

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A Facts is a resource that its holder is going to let go.
type Facts struct {
	Kind  schema.GroupKind
	Cause deletion.Cause
	// WantedBy names another holder that wants it, if there is one.
	WantedBy string
	// KeptBy says which policy forbids its deletion, if one does.
	KeptBy string
	Origin deletion.Origin
	// Owned and DeleteData are as in deletion.Facts.
	Owned, DeleteData bool
	Data              deletion.Data
}

// An Outcome is a fate, with its grounds.
type Outcome struct {
	Fate   deletion.Fate `json:"fate,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// RetainedIf says when a Deleted resource is retained instead. Only its cluster can tell.
	RetainedIf string `json:"retainedIf,omitempty"`
}

// Outcome returns what becomes of the resource once the change around it is Healthy.
func (c Facts) Outcome() Outcome {
	facts := deletion.Facts{
		Cause: c.Cause, Wanted: c.WantedBy != "", OrphanPolicy: c.KeptBy != "",
		Origin: c.Origin, Owned: c.Owned, HoldsData: c.Data.What != "", DeleteData: c.DeleteData,
	}
	o := Outcome{Fate: deletion.Decide(facts)}
	o.Reason = c.reason(o.Fate)
	if facts.HoldsData = c.Data.Possible(); deletion.Decide(facts) != o.Fate {
		if o.RetainedIf = "it owns a volume claim"; deletion.IsContainer(c.Kind) {
			o.RetainedIf = "it has contents"
		}
	}
	return o
}

func (c Facts) reason(fate deletion.Fate) string {
	switch {
	case fate == deletion.HandedOver:
		return c.WantedBy + " wants it"
	case fate == deletion.Left && c.KeptBy != "":
		return c.KeptBy
	case fate == deletion.Left && c.Origin == deletion.OtherHub:
		return "another hub delivers it"
	case fate == deletion.Left:
		return "it was there before Axle"
	case fate == deletion.Retained, c.Data.What == "":
		return c.Data.What
	case c.Cause.Asked():
		return c.Data.What + ", and is deleted by name"
	}
	return c.Data.What + ", and the Environment's dataPolicy is Delete"
}

// Stays reports whether the resource is sure to outlast its holder.
func (o Outcome) Stays() bool { return o.Fate != deletion.Deleted }

func (o Outcome) String() string {
	switch {
	case o.Fate == deletion.HandedOver:
		return "handed over in place: " + o.Reason
	case o.Fate == deletion.Left:
		return "stays in place: " + o.Reason
	case o.Fate == deletion.Retained:
		return "retained: " + o.Reason
	case o.RetainedIf != "":
		return "retained if " + o.RetainedIf + ", and otherwise deleted"
	case o.Reason != "":
		return "deleted with its data: " + o.Reason
	}
	return "deleted"
}
