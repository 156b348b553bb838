package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/placement"
)

// predictClaim predicts each of a claim's copies.
func (p *prediction) predictClaim(ctx context.Context, t provenance, xrd *xpv1.CompositeResourceDefinition, claim *unstructured.Unstructured) error {
	kind, err := xr.KindOf(xrd)
	if err != nil {
		return err
	}
	if _, err := offline.ApplyDefaults(xrd, claim); err != nil {
		return err
	}
	env, err := p.environments.ForNamespace(claim.GetNamespace())
	if err != nil {
		return err
	}
	copies, err := p.placeClaim(kind, claim, env)
	if err != nil {
		return err
	}
	if kind.Manual(claim) {
		t = t.dependingOn("the claim stays on its Composition revision until that is changed by hand")
	}
	for _, c := range copies {
		composite, err := kind.FromClaim(claim, env, c.Spoke)
		if err != nil {
			return err
		}
		t.copy = c.Name
		p.copies[t.holder] = true
		if err := p.predictComposite(ctx, t.dependingOn(c.dependencies...), composite, 0); err != nil {
			return err
		}
	}
	return nil
}

// A placedCopy is a claim's spoke, and what the choice of it depends on.
type placedCopy struct {
	xr.Spoke
	dependencies []string
}

// placeClaim chooses as the hub would if every spoke in the repository were reachable and had room.
func (p *prediction) placeClaim(kind xr.Kind, claim *unstructured.Unstructured, env *fleetv1.Environment) (copies []placedCopy, _ error) {
	narrowing, err := kind.Placement(claim)
	if err != nil {
		return nil, err
	}
	rules, err := placement.RulesFor(p.environments, claim.GetNamespace(), narrowing)
	if err != nil || !rules.Placed() {
		return []placedCopy{{}}, err
	}
	id := folder.IDOf(claim)
	var present []string
	var outside, hadSpokes bool
	if before := p.earlier; before != nil {
		present, outside, hadSpokes = before.chosenSpokes[id], before.onUnlistedSpokes[id], offline.ReachesAny(rules, before.configs)
	}
	// The stand-in represents spokes that the hub has and the repository does not. Adding the first
	// ProviderConfig to the repository does not remove them, and removing the last one does not add any.
	if p.onUnlistedSpokes[id] = outside || !hadSpokes && !offline.ReachesAny(rules, p.configs); p.onUnlistedSpokes[id] {
		standIn := offline.StandIn(claim, env)
		if !slices.ContainsFunc(p.configs, func(c spokev1.ProviderConfig) bool { return c.Name == standIn.Name }) || !offline.ReachesAny(rules, p.configs) {
			copies = append(copies, placedCopy{standIn, []string{fmt.Sprintf("the repository has no ProviderConfig for it, so %q stands for each of its spokes", standIn.Name)}})
		}
		if present = []string{standIn.Name}; rules.Counted() && len(copies) > 0 {
			return copies, nil // Copies stay where they are.
		}
	}
	var live []string
	if rules.Counted() || rules.NeedsCapacity() {
		live = []string{"the hub may choose other spokes"}
	}
	for _, spoke := range offline.Place(claim, rules, p.configs, present) {
		c := placedCopy{spoke, live}
		if outside && !slices.Contains(present, spoke.Name) {
			c.dependencies = slices.Concat(live, []string{"nothing is added if the hub has this spoke already"})
		}
		p.chosenSpokes[id], copies = append(p.chosenSpokes[id], spoke.Name), append(copies, c)
	}
	return copies, nil
}

func (p *prediction) predictComposite(ctx context.Context, t provenance, composite *unstructured.Unstructured, depth int) error {
	if depth >= render.MaxNesting {
		return fmt.Errorf("composites nest deeper than the limit of %d", render.MaxNesting)
	}
	xrd, _ := p.xrds.Find(composite.GroupVersionKind().GroupKind())
	if _, err := offline.ApplyDefaults(xrd, composite); err != nil {
		return err
	}
	name, err := xr.SelectComposition(xrd, composite, p.compositions)
	i := slices.IndexFunc(p.compositions, func(c xpv1.Composition) bool { return c.Name == name })
	if err != nil || i < 0 {
		p.markUnknown(t.dependingOn("its Composition is not in the repository"), folder.IDOf(composite), composite.Object)
		return nil // the Composition may come from a package
	}
	if err := unstructured.SetNestedField(composite.Object, name, "spec", "compositionRef", "name"); err != nil {
		return err
	}
	written := p.all[folder.ID{GroupKind: kindComposition, Name: name}]
	input := map[string]any{"composite": composite.Object, "composition": written.Object["spec"]}

	found := &repoLookup{hubState: &p.hubState}
	in := render.Input{Composite: composite, Lookup: found, Secrets: found, IsComposite: p.isComposite, IgnoreFleet: xcrd.AuthorDefines(xrd, "spec", "fleet")}
	resources, skipped, details, err := p.renderTwice(ctx, &p.compositions[i], in)
	t = t.dependingOn(found.dependencies...)
	if err != nil && (errors.Is(err, render.ErrUnknownFunction) || len(found.dependencies) > 0) {
		p.markUnknown(t.dependingOn("only the hub can render it: "+err.Error()), folder.IDOf(composite), input)
		return nil
	} else if err != nil {
		return err
	}

	reads := findLiveReads(written.Object)
	resource, err := fate.ResourceOf(composite)
	if err != nil {
		return err
	}
	p.renders[t.holder] = &compositeRender{t.dependingOn(reads.everywhere...), folder.IDOf(composite), resource, len(resources)+len(skipped) == 0, details}
	t.composites, t.ownsAdopted = append(slices.Clip(t.composites), t.holder), resource.Owned
	for _, s := range skipped {
		waiting := t.dependingOn(fmt.Sprintf("resource %q is not rendered yet: %s", s.Name, s.Reason))
		waiting.entryPath += "/" + s.Name
		p.markUnknown(waiting, folder.IDOf(composite), map[string]any{"composite": composite.Object, "template": reads.templates[s.Name]})
	}
	for _, r := range resources {
		child := t.dependingOn(reads.of(r.Name)...).dependingOn(r.dependencies...)
		child.entryPath += "/" + r.Name
		if err := p.predictResource(ctx, child, r.Object, depth+1); err != nil {
			return err
		}
	}
	return nil
}

type renderedResource struct {
	render.Resource
	dependencies []string
}

// renderTwice renders with two UIDs, and masks what differs. Such a value, like a name made from the
// UID or a random password, is known only once the hub renders.
func (p *prediction) renderTwice(ctx context.Context, c *xpv1.Composition, in render.Input) (_ []renderedResource, _ []render.Skipped, details map[string]any, _ error) {
	program := p.programs[c.Name]
	if program == nil {
		var err error
		if program, err = render.Compile(c.Name, &c.Spec); err != nil {
			return nil, nil, nil, err
		}
		p.programs[c.Name] = program
	}
	var plans [2]*render.Plan
	var skipped []render.Skipped
	for i, uid := range []types.UID{"00000000-0000-0000-0000-000000000000", "11111111-1111-1111-1111-111111111111"} {
		in.Composite = in.Composite.DeepCopy()
		in.Composite.SetUID(uid)
		// An error beside a result is about the composite's status, which needs live resources.
		result, err := program.Render(ctx, in)
		if result == nil {
			return nil, nil, nil, err
		}
		if plans[i], err = program.Finish(in, result); err != nil {
			return nil, nil, nil, err
		}
		skipped = result.Skipped
		published := map[string]any{}
		for key, value := range result.ConnectionDetails {
			published[key] = string(value)
		}
		if i == 0 {
			details = published
		}
		maskDifferences(details, published)
	}
	resources := make([]renderedResource, len(plans[0].Resources))
	for i, r := range plans[0].Resources {
		resources[i].Resource = r
		j := slices.IndexFunc(plans[1].Resources, func(other render.Resource) bool { return other.Name == r.Name })
		if j >= 0 {
			plans[1].Resources[j].Object.SetOwnerReferences(r.Object.GetOwnerReferences())
		}
		if j < 0 || maskDifferences(r.Object.Object, plans[1].Resources[j].Object.Object) {
			resources[i].dependencies = []string{"it has values that are made from a UID, the time or chance"}
		}
	}
	return resources, skipped, details, nil
}
