package forecast

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// Outcomes returns the outcome of each of the resources that one change lets go.
func Outcomes(going []Resource) []Outcome {
	outcomes := make([]Outcome, len(going))
	for i, h := range going {
		outcomes[i] = h.Outcome()
	}
	retainWithComposites(going, outcomes)
	retainNamespaces(going, outcomes)
	return outcomes
}

// retainWithComposites has resources stay with their nested composite, which is retained or left as a whole.
func retainWithComposites(going []Resource, outcomes []Outcome) {
	data := map[Key]string{}
	for _, h := range going {
		if h.Composite != nil && h.Data.What != "" && h.WantedBy == "" {
			data[h.Composite.Key()] = cmp.Or(data[h.Composite.Key()], "it composes "+h.Ref.String())
		}
	}
	for i, h := range going {
		if h.Composite == nil || h.WantedBy != "" {
			continue
		}
		whole := h.Composite.Facts
		whole.Cause, whole.DeleteData = h.Cause, h.DeleteData
		if whole.Data.Unknown {
			whole.Data = deletion.Data{What: data[h.Composite.Key()]}
		}
		if o := whole.Outcome(); o.Stays() {
			outcomes[i] = Outcome{Fate: o.Fate, Reason: fmt.Sprintf("%s stays as a whole, since %s", h.Composite.Ref, o.Reason)}
		}
	}
}

// retainNamespaces settles a Namespace that is known to have contents, because another resource stays in it.
func retainNamespaces(going []Resource, outcomes []Outcome) {
	contents := map[Key]string{}
	for i, h := range going {
		if outcomes[i].Stays() && h.Ref.Namespace != "" {
			namespace := KeyOf(h.Spoke, fleetv1.ResourceName{APIVersion: "v1", Kind: deletion.NamespaceKind.Kind, Name: h.Ref.Namespace})
			contents[namespace] = cmp.Or(contents[namespace], h.Ref.String())
		}
	}
	for i, h := range going {
		if content := contents[h.Key()]; content != "" && outcomes[i].RetainedIf != "" {
			h.Data = deletion.Data{What: "it contains " + content}
			outcomes[i] = h.Outcome()
		}
	}
}
