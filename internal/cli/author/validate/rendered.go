package validate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// A compiledComposition is a Composition that compiles.
type compiledComposition struct {
	*render.Program
	xpv1.Composition
	doc manifest.Document
	// hasErrors is true if it has errors already, which a render would only repeat.
	hasErrors bool
	rendered  bool
	// reported has the faults of its renders, so that many claims give one finding.
	reported map[string]bool
}

// hasTemplate reports whether a step makes resources that are not written out as bases.
func (c *compiledComposition) hasTemplate() bool {
	for i := range listAt(c.doc, "spec.pipeline") {
		if input := valueAt[map[string]any](c.doc, fmt.Sprintf("spec.pipeline[%d].input", i)); input != nil && input["resources"] == nil {
			return true
		}
	}
	return false
}

// checkRenders renders the claims and composites among docs. A Composition that none of them uses is rendered
// with a sample that has only its XRD's defaults. It returns the names of those whose templates could not run.
// It runs only built-in functions, and answers their lookups from the files.
func (c *checker) checkRenders(ctx context.Context, docs []manifest.Document) (unrendered []string) {
	for _, doc := range docs {
		c.files = append(c.files, doc.Unstructured)
		var env fleetv1.Environment
		if doc.GroupVersionKind() == fleetv1.GroupVersion.WithKind("Environment") && doc.Decode(&env) == nil && c.environments.Named(env.Name) == nil {
			c.environments = append(c.environments, env)
		}
	}
	for _, doc := range docs {
		if composite := c.compositeOf(doc); composite != nil && !c.log.hasError(doc, "") {
			c.checkComposite(ctx, composite, fmt.Sprintf("%s %s (%s)", doc.GetKind(), doc.GetName(), doc.Position()), 0)
		}
	}
	for _, comp := range c.compositions {
		if comp.rendered || comp.hasErrors {
			continue
		}
		sample := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
		sample.SetGroupVersionKind(comp.Spec.CompositeTypeRef.GroupVersionKind())
		sample.SetName("example")
		if c.checkRender(ctx, comp, sample, "", 0); !comp.rendered && comp.hasTemplate() {
			unrendered = append(unrendered, comp.Name)
		}
	}
	slices.Sort(unrendered)
	return slices.Compact(unrendered)
}

// compositeOf returns nil for what is neither a claim nor a composite.
func (c *checker) compositeOf(doc manifest.Document) *unstructured.Unstructured {
	xrd, isClaim := c.xrds.Find(doc.GroupVersionKind().GroupKind())
	if xrd == nil {
		return nil
	}
	u := doc.DeepCopy()
	if !isClaim {
		return u
	}
	u.SetNamespace(cmp.Or(u.GetNamespace(), c.namespace, "default"))
	kind, err := xr.KindOf(xrd)
	if err == nil {
		_, err = offline.ApplyDefaults(xrd, u)
	}
	if err != nil {
		return nil
	}
	env, _ := c.environments.ForNamespace(u.GetNamespace()) // If two Environments list the namespace, the hub reports that.
	composite, _ := kind.FromClaim(u, env, offline.StandIn(u, env))
	return composite
}

func (c *checker) checkComposite(ctx context.Context, composite *unstructured.Unstructured, origin string, depth int) {
	xrd, isClaim := c.xrds.Find(composite.GroupVersionKind().GroupKind())
	if xrd == nil || isClaim || depth >= render.MaxNesting {
		return
	}
	var all []xpv1.Composition
	for _, comp := range c.compositions {
		all = append(all, comp.Composition)
	}
	name, _ := xr.SelectComposition(xrd, composite, all) // Its Composition need not be among the files.
	for _, comp := range c.compositions {
		if comp.Name == name && !comp.hasErrors {
			c.checkRender(ctx, comp, composite, origin, depth)
		}
	}
}

// checkRender takes an empty origin for a sample. A failure is no finding, since the render may need what only the hub has.
func (c *checker) checkRender(ctx context.Context, comp *compiledComposition, composite *unstructured.Unstructured, origin string, depth int) {
	in := render.Input{Composite: composite, Lookup: c.files}
	if xrd, _ := c.xrds.Find(composite.GroupVersionKind().GroupKind()); xrd != nil {
		if _, err := offline.ApplyDefaults(xrd, composite); err != nil {
			return
		}
		in.IgnoreFleet = xcrd.AuthorDefines(xrd, "spec", "fleet")
	}
	result, _ := comp.Render(ctx, in)
	if result == nil {
		return
	}
	comp.rendered = true
	for _, resource := range result.Resources {
		for _, problem := range c.schemas.checkFields(resource.Object) {
			if problem.wrongType {
				problem.severity = Warning // A value from a live resource may replace it.
			}
			if fault := problem.shownPath + ": " + problem.message; !comp.reported[resource.Name+fault] && (origin != "" || !problem.wrongType) {
				comp.reported[resource.Name+fault] = true
				c.log.addf(problem.severity, comp.doc, "", "as rendered for %s, the resource %q has %s", cmp.Or(origin, "the XRD's defaults"), resource.Name, fault)
			}
		}
		if origin != "" {
			c.checkComposite(ctx, resource.Object, origin, depth+1)
		}
	}
}
