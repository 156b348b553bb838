// Package emptyrender handles composites whose render has turned empty, which the hub holds back as a
// likely mistake. Find says what such a render would remove, and Held.Confirm lets it go ahead.
package emptyrender

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// Held lists the empty renders that are held below one claim, or one composite without a claim.
type Held struct {
	Subject   string   `json:"subject"`
	Renders   []Render `json:"renders"`
	Confirmed bool     `json:"confirmed"`

	tree *status.Node
}

// A Render is one composite's empty render.
type Render struct {
	Composite string    `json:"composite"`
	ID        string    `json:"id"`
	Removes   []Removal `json:"removes"`
}

// Find returns what is held below the claim in the namespace or, if there is none, below the composite
// of that name. It fails if nothing is.
func Find(ctx context.Context, h hubclient.Client, namespace, given string) (*Held, error) {
	tree, err := readTree(ctx, h, namespace, given)
	if err != nil {
		return nil, err
	}
	composites := slices.DeleteFunc(slices.Collect(tree.All()), func(n *status.Node) bool { return !n.Held })
	if len(composites) == 0 {
		return nil, nothingHeldError(tree)
	}
	renders, err := predictRemovals(ctx, h, tree, composites)
	return &Held{Subject: tree.Title(), Renders: renders, tree: tree}, err
}

func readTree(ctx context.Context, h hubclient.Client, namespace, given string) (*status.Node, error) {
	claim, noClaim := h.FindClaim(ctx, namespace, given)
	if noClaim == nil {
		return status.ReadTree(ctx, h, claim)
	} else if !errors.Is(noClaim, hubclient.ErrNoClaim) {
		return nil, noClaim
	}
	composite, err := h.FindComposite(ctx, given)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w, and looking for a composite failed: %w", noClaim, err)
	case composite == nil:
		return nil, fmt.Errorf("%w, and there is no such composite", noClaim)
	case hubclient.IsUnclaimed(composite):
		return status.ReadCompositeTree(ctx, h, composite)
	}
	labels := composite.GetLabels()
	top := labels[keys.LabelComposite]
	if name := labels[keys.LabelClaimName]; name != "" {
		top = name + " -n " + labels[keys.LabelClaimNamespace]
	}
	return nil, fmt.Errorf("%s is confirmed through what it was made for: run `axle rollout confirm %s`", given, top)
}

func nothingHeldError(tree *status.Node) error {
	if xr.Condition(tree.Resource(), keys.Stalled).Reason == fleetv1.ReasonRolloutUndone {
		return fmt.Errorf("%s holds no empty render, since its latest change was undone: run `axle rollout retry %s`, and confirm while the change is on trial",
			tree.Title(), hubclient.Argument(tree.Resource()))
	}
	return fmt.Errorf("%s holds no empty render", tree.Title())
}

// Confirm lets the renders go ahead. Their IDs name one spec and revision each, so a change that came
// after Find stays held.
func (held *Held) Confirm(ctx context.Context, h hubclient.Client) error {
	subject := held.tree.Resource()
	ids := sets.New[string]()
	// An earlier confirmation is kept only while a composite has that render. Otherwise it would also
	// confirm the same mistake if that were made again.
	for n := range held.tree.All() {
		if isComposite(n.Resource()) {
			if id := xr.EmptyRenderID(n.Resource()); n.Held || xr.ConfirmsEmpty(subject, id) {
				ids.Insert(id)
			}
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": subject.GetUID(), "annotations": map[string]string{keys.AnnotationConfirmedEmpty: strings.Join(sets.List(ids), ",")},
	}})
	if err == nil {
		err = h.Patch(ctx, subject, client.RawPatch(types.MergePatchType, patch))
	}
	if err != nil {
		return fmt.Errorf("confirm the empty render of %s: %w", held.Subject, err)
	}
	held.Confirmed = true
	return nil
}

func isComposite(u *unstructured.Unstructured) bool {
	return u != nil && u.GetNamespace() == "" && field.Text(u.Object, "spec", "compositionRef", "name") != ""
}

// Print prints what each render removes.
func (held *Held) Print(p output.Printer) {
	for _, r := range held.Renders {
		p.Line(output.Bold.Of(r.Composite), " renders nothing, and lets these go:")
		p.Header("RESOURCE", "SPOKE", "FATE")
		for _, removal := range r.Removes {
			p.Row(removal.Resource, removal.Spoke, cmp.Or(removal.Unknown, removal.String()))
		}
		p.Line()
	}
	if held.Confirmed {
		p.Line("The empty render of ", held.Subject, " is confirmed.")
	} else {
		p.Line("Nothing was confirmed.")
	}
}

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
