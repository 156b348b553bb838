package forecast

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// Outcomes returns the outcome of each of the resources that one change lets go.
func Outcomes(going []Holding) []Outcome {
	outcomes := make([]Outcome, len(going))
	for i, h := range going {
		outcomes[i] = h.Outcome()
	}
	keepComposites(going, outcomes)
	keepNamespaces(going, outcomes)
	return outcomes
}

// keepComposites has resources stay with their nested composite, which is retained or left as a whole.
func keepComposites(going []Holding, outcomes []Outcome) {
	data := map[Key]string{}
	for _, h := range going {
		if h.Within != nil && h.Data.What != "" && h.WantedBy == "" {
			data[h.Within.Key()] = cmp.Or(data[h.Within.Key()], "it composes "+h.Resource.String())
		}
	}
	for i, h := range going {
		if h.Within == nil || h.WantedBy != "" {
			continue
		}
		whole := h.Within.Case
		whole.Cause, whole.DeleteData = h.Cause, h.DeleteData
		if whole.Data.Unknown {
			whole.Data = deletion.Data{What: data[h.Within.Key()]}
		}
		if o := whole.Outcome(); o.Stays() {
			outcomes[i] = Outcome{Fate: o.Fate, Reason: fmt.Sprintf("%s stays as a whole, since %s", h.Within.Resource, o.Reason)}
		}
	}
}

// keepNamespaces settles a Namespace that is known to have contents, because another resource stays in it.
func keepNamespaces(going []Holding, outcomes []Outcome) {
	contents := map[Key]string{}
	for i, h := range going {
		if outcomes[i].Stays() && h.Resource.Namespace != "" {
			namespace := KeyOf(h.Spoke, fleetv1.ResourceName{APIVersion: "v1", Kind: deletion.NamespaceKind.Kind, Name: h.Resource.Namespace})
			contents[namespace] = cmp.Or(contents[namespace], h.Resource.String())
		}
	}
	for i, h := range going {
		if content := contents[h.Key()]; content != "" && outcomes[i].RetainedIf != "" {
			h.Data = deletion.Data{What: "it contains " + content}
			outcomes[i] = h.Outcome()
		}
	}
}
