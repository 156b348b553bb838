package fate

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/deletion"
)

// Facts are what decides the fate of a resource.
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

// An Outcome is a fate, with the reason for it.
type Outcome struct {
	Fate   deletion.Fate `json:"fate,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// RetainedIf says when a Deleted resource is retained instead. Only its cluster can tell.
	RetainedIf string `json:"retainedIf,omitempty"`
}

// Outcome returns what becomes of the resource once the change around it is Healthy.
func (f Facts) Outcome() Outcome {
	facts := deletion.Facts{
		Cause: f.Cause, Wanted: f.WantedBy != "", OrphanPolicy: f.KeptBy != "",
		Origin: f.Origin, Owned: f.Owned, HoldsData: f.Data.What != "", DeleteData: f.DeleteData,
	}
	o := Outcome{Fate: deletion.Decide(facts)}
	o.Reason = f.reason(o.Fate)
	if facts.HoldsData = f.Data.Possible(); deletion.Decide(facts) != o.Fate {
		if o.RetainedIf = "it owns a volume claim"; deletion.IsContainer(f.Kind) {
			o.RetainedIf = "it has contents"
		}
	}
	return o
}

func (f Facts) reason(fate deletion.Fate) string {
	switch {
	case fate == deletion.HandedOver:
		return f.WantedBy + " wants it"
	case fate == deletion.Left && f.KeptBy != "":
		return f.KeptBy
	case fate == deletion.Left && f.Origin == deletion.OtherHub:
		return "another hub delivers it"
	case fate == deletion.Left:
		return "it was there before Axle"
	case fate == deletion.Retained, f.Data.What == "":
		return f.Data.What
	case f.Cause.Asked():
		return f.Data.What + ", and is deleted by name"
	}
	return f.Data.What + ", and the Environment's dataPolicy is Delete"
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
