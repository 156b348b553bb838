// Package emptyrender finds the empty renders that a hub holds, says what they would remove, and
// confirms them.
package emptyrender

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/inspect/view"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Held is what is held below one claim, or one composite without a claim.
type Held struct {
	Subject   string   `json:"subject"`
	Renders   []Render `json:"renders"`
	Confirmed bool     `json:"confirmed"`

	tree *view.Node
}

// A Render is one composite's empty render.
type Render struct {
	Composite string    `json:"composite"`
	ID        string    `json:"id"`
	Removes   []Removal `json:"removes"`
}

// Find returns what is held below the claim in the namespace or, if there is none, below the composite
// of that name. It fails if nothing is.
func Find(ctx context.Context, h lookup.Client, namespace, given string) (*Held, error) {
	tree, err := readTree(ctx, h, namespace, given)
	if err != nil {
		return nil, err
	}
	held := &Held{Subject: tree.Title(), tree: tree}
	var composites []*view.Node
	for n := range tree.All() {
		if n.Held {
			composites = append(composites, n)
		}
	}
	if len(composites) == 0 {
		return nil, nothingHeldError(tree)
	}
	held.Renders, err = predictRemovals(ctx, h, tree, composites)
	return held, err
}

func readTree(ctx context.Context, h lookup.Client, namespace, given string) (*view.Node, error) {
	claim, noClaim := h.FindClaim(ctx, namespace, given)
	if noClaim == nil {
		return view.ReadTree(ctx, h, claim)
	} else if !errors.Is(noClaim, lookup.ErrNoClaim) {
		return nil, noClaim
	}
	composite, err := h.FindComposite(ctx, given)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w, and looking for a composite failed: %w", noClaim, err)
	case composite == nil:
		return nil, fmt.Errorf("%w, and there is no such composite", noClaim)
	case lookup.IsUnclaimed(composite):
		return view.ReadCompositeTree(ctx, h, composite)
	}
	labels := composite.GetLabels()
	top := labels[keys.LabelComposite]
	if name := labels[keys.LabelClaimName]; name != "" {
		top = name + " -n " + labels[keys.LabelClaimNamespace]
	}
	return nil, fmt.Errorf("%s is confirmed through what it was made for: run `axle rollout confirm %s`", given, top)
}

func nothingHeldError(tree *view.Node) error {
	if xr.Condition(tree.Resource(), keys.Stalled).Reason == fleetv1.ReasonRolloutUndone {
		return fmt.Errorf("%s holds no empty render, since its latest change was undone: run `axle rollout retry %s`, and confirm while the change is on trial",
			tree.Title(), lookup.Argument(tree.Resource()))
	}
	return fmt.Errorf("%s holds no empty render", tree.Title())
}

// Confirm lets the renders go ahead. Their IDs name one spec and revision each, so a change that came
// after Find stays held.
func (held *Held) Confirm(ctx context.Context, h lookup.Client) error {
	subject := held.tree.Resource()
	var ids []string
	// An earlier confirmation is dropped once no composite runs it, or it would excuse the same slip later.
	for n := range held.tree.All() {
		if isComposite(n.Resource()) {
			if id := xr.EmptyRenderID(n.Resource()); n.Held || xr.ConfirmsEmpty(subject, id) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": subject.GetUID(), "annotations": map[string]string{keys.AnnotationConfirmedEmpty: strings.Join(slices.Compact(ids), ",")},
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
	return u != nil && u.GetNamespace() == "" && lookup.Text(u, "spec", "compositionRef", "name") != ""
}

// Print prints what each render removes.
func (held *Held) Print(s table.Printer) {
	for _, r := range held.Renders {
		s.Line(table.Bold.Of(r.Composite), " renders nothing, and lets these go:")
		s.Header("RESOURCE", "SPOKE", "FATE")
		for _, removal := range r.Removes {
			s.Row(removal.Resource, removal.Spoke, cmp.Or(removal.Unknown, removal.String()))
		}
		s.Line()
	}
	if held.Confirmed {
		s.Line("The empty render of ", held.Subject, " is confirmed.")
	} else {
		s.Line("Nothing was confirmed.")
	}
}
