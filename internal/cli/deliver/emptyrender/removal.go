package emptyrender

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/forecast"
	"github.com/axle-hub/axle/internal/cli/inspect/view"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A Removal is a resource that an empty render lets go.
type Removal struct {
	Resource string `json:"resource"`
	// Spoke is empty for a resource on the hub.
	Spoke            string `json:"spoke,omitempty"`
	forecast.Outcome `json:",inline"`
	// Unknown says why no fate is given.
	Unknown string `json:"unknown,omitempty"`
}

func predictRemovals(ctx context.Context, h lookup.Client, tree *view.Node, held []*view.Node) ([]Render, error) {
	// Without the right to list Objects, a resource that would be handed over is said to go.
	objects, err := forecast.ReadObjects(ctx, h)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	environments, err := h.Environments(ctx)
	if err != nil {
		return nil, err
	}
	env, _ := environments.ForNamespace(tree.Namespace) // A disputed namespace is in none.

	going := map[string]bool{}
	for _, composite := range held {
		for n := range composite.All() {
			if n.IsObject() {
				going[n.Name] = true
			}
		}
	}
	renders := make([]Render, len(held))
	for i, composite := range held {
		holdings, unread, err := resourcesBelow(composite, nil)
		if err != nil {
			return nil, err
		}
		for j := range holdings {
			holding := &holdings[j]
			holding.Cause, holding.DeleteData = deletion.LeftRender, env.DeletesData()
			for _, o := range objects.OtherHolders(holding.Key(), func(o forecast.Object) bool { return going[o.Name] }) {
				holding.AddHolder(o.String(), forecast.Fenced(environments, tree.Namespace, o.ClaimNamespace()))
			}
		}
		renders[i] = Render{Composite: composite.Title(), ID: xr.EmptyRenderID(composite.Resource())}
		for j, outcome := range forecast.Outcomes(holdings) {
			renders[i].Removes = append(renders[i].Removes, Removal{Resource: holdings[j].Ref.String(), Spoke: holdings[j].Spoke, Outcome: outcome})
		}
		renders[i].Removes = append(renders[i].Removes, unread...)
	}
	return renders, nil
}

// resourcesBelow passes through nested composites. within is the outermost of those on the way, or nil.
func resourcesBelow(composite *view.Node, within *forecast.Resource) (holdings []forecast.Resource, unread []Removal, _ error) {
	owns := composite.Resource().GetAnnotations()[keys.AnnotationOwn] == "true"
	for _, n := range composite.Children {
		if n.Resource() == nil {
			unread = append(unread, Removal{Resource: n.Title(), Unknown: n.Message})
			continue
		}
		holding, err := forecast.ResourceOf(n.Resource())
		if err != nil {
			return nil, nil, err
		}
		holding.Composite, holding.Owned = within, holding.Owned || owns && !n.IsObject()
		if !isComposite(n.Resource()) {
			holdings = append(holdings, holding)
			continue
		}
		below, more, err := resourcesBelow(n, cmp.Or(within, &holding))
		if err != nil {
			return nil, nil, err
		}
		holdings, unread = append(holdings, below...), append(unread, more...)
	}
	return holdings, unread, nil
}
