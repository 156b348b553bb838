package emptyrender

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A Removal is a resource that an empty render lets go.
type Removal struct {
	Resource string `json:"resource"`
	// Spoke is empty for a resource on the hub.
	Spoke        string `json:"spoke,omitempty"`
	fate.Outcome `json:",inline"`
	// Unknown says why no fate is given.
	Unknown string `json:"unknown,omitempty"`
}

func predictRemovals(ctx context.Context, h hubclient.Client, tree *status.Node, held []*status.Node) ([]Render, error) {
	// Without the right to list Objects, a resource that would be handed over is said to go.
	objects, err := fate.ReadObjects(ctx, h)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	environments, err := h.Environments(ctx)
	if err != nil {
		return nil, err
	}
	env, _ := environments.ForNamespace(tree.Namespace) // A namespace that two Environments list is in neither.

	released := sets.New[types.NamespacedName]()
	for _, composite := range held {
		for n := range composite.All() {
			if n.IsObject() {
				released.Insert(types.NamespacedName{Namespace: n.Namespace, Name: n.Name})
			}
		}
	}
	isReleased := func(o fate.Object) bool { return released.Has(o.NamespacedName) }
	renders := make([]Render, len(held))
	for i, composite := range held {
		resources, unread, err := resourcesBelow(composite, nil)
		if err != nil {
			return nil, err
		}
		for j := range resources {
			resource := &resources[j]
			resource.Cause, resource.DeleteData = deletion.LeftRender, env.DeletesData()
			for _, o := range objects.OtherHolders(resource.Key(), isReleased) {
				resource.AddHolder(o.String(), fate.Fenced(environments, tree.Namespace, o.ClaimNamespace()))
			}
		}
		renders[i] = Render{Composite: composite.Title(), ID: xr.EmptyRenderID(composite.Resource())}
		for j, outcome := range fate.Outcomes(resources) {
			renders[i].Removes = append(renders[i].Removes, Removal{Resource: resources[j].Ref.String(), Spoke: resources[j].Spoke, Outcome: outcome})
		}
		renders[i].Removes = append(renders[i].Removes, unread...)
	}
	return renders, nil
}

// resourcesBelow returns the resources of a composite and of its nested composites. within is the
// outermost nested composite so far, or nil.
func resourcesBelow(composite *status.Node, within *fate.Resource) (resources []fate.Resource, unread []Removal, _ error) {
	owns := composite.Resource().GetAnnotations()[keys.AnnotationOwn] == "true"
	for _, n := range composite.Children {
		if n.Resource() == nil {
			unread = append(unread, Removal{Resource: n.Title(), Unknown: n.Message})
			continue
		}
		resource, err := fate.ResourceOf(n.Resource())
		if err != nil {
			return nil, nil, err
		}
		resource.Composite, resource.Owned = within, resource.Owned || owns && !n.IsObject()
		if !isComposite(n.Resource()) {
			resources = append(resources, resource)
			continue
		}
		below, more, err := resourcesBelow(n, cmp.Or(within, &resource))
		if err != nil {
			return nil, nil, err
		}
		resources, unread = append(resources, below...), append(unread, more...)
	}
	return resources, unread, nil
}
