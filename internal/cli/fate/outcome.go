// Package fate predicts, and puts into words, what the hub will do with a resource that its holder lets
// go: hand it over, leave it, retain it or delete it. Package deletion makes the decision itself.
//
// Read a Resource with ResourceOf, add what the change does to its Facts, and call Outcomes. Nothing here
// reads a spoke, so a fate that depends on a resource's contents is given with that condition.
package fate

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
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

// Outcomes returns the outcome of each of the resources that one change lets go.
func Outcomes(released []Resource) []Outcome {
	outcomes := make([]Outcome, len(released))
	for i, r := range released {
		outcomes[i] = r.Outcome()
	}
	retainWithComposites(released, outcomes)
	retainNamespaces(released, outcomes)
	return outcomes
}

// retainWithComposites gives the resources of a nested composite its fate, if it is retained or left as a whole.
func retainWithComposites(released []Resource, outcomes []Outcome) {
	data := map[Key]string{}
	for _, r := range released {
		if r.Composite != nil && r.Data.What != "" && r.WantedBy == "" {
			data[r.Composite.Key()] = cmp.Or(data[r.Composite.Key()], "it composes "+r.Ref.String())
		}
	}
	for i, r := range released {
		if r.Composite == nil || r.WantedBy != "" {
			continue
		}
		whole := r.Composite.Facts
		whole.Cause, whole.DeleteData = r.Cause, r.DeleteData
		if whole.Data.Unknown {
			whole.Data = deletion.Data{What: data[r.Composite.Key()]}
		}
		if o := whole.Outcome(); o.Stays() {
			outcomes[i] = Outcome{Fate: o.Fate, Reason: fmt.Sprintf("%s stays as a whole, since %s", r.Composite.Ref, o.Reason)}
		}
	}
}

// retainNamespaces retains a Namespace that is known to have contents, because another resource stays in it.
func retainNamespaces(released []Resource, outcomes []Outcome) {
	contents := map[Key]string{}
	for i, r := range released {
		if outcomes[i].Stays() && r.Ref.Namespace != "" {
			namespace := KeyOf(r.Spoke, fleetv1.ResourceName{APIVersion: "v1", Kind: deletion.NamespaceKind.Kind, Name: r.Ref.Namespace})
			contents[namespace] = cmp.Or(contents[namespace], r.Ref.String())
		}
	}
	for i, r := range released {
		if content := contents[r.Key()]; content != "" && outcomes[i].RetainedIf != "" {
			r.Data = deletion.Data{What: "it contains " + content}
			outcomes[i] = r.Outcome()
		}
	}
}
