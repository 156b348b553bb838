package fate

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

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
