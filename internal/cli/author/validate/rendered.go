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

// A renderChecker checks the resources that Compositions render. It runs only built-in functions, and
// answers their lookups from the files.
type renderChecker struct {
	log          *findingLog
	schemas      *schemaSet
	xrds         offline.XRDs
	compositions []*compiledComposition
	// namespace is that of claims that name none.
	namespace string

	files        render.StaticResources
	environments fleetv1.Environments
}

// checkAll renders the claims and composites among docs. A Composition that none of them uses is rendered
// with a sample that has only its XRD's defaults. It returns the names of those whose templates could not run.
func (r *renderChecker) checkAll(ctx context.Context, docs []manifest.Document) (unrendered []string) {
	for _, doc := range docs {
		r.files = append(r.files, doc.Unstructured)
		var env fleetv1.Environment
		if doc.GroupVersionKind() == fleetv1.GroupVersion.WithKind("Environment") && doc.Decode(&env) == nil && r.environments.Named(env.Name) == nil {
			r.environments = append(r.environments, env)
		}
	}
	for _, doc := range docs {
		if composite := r.compositeOf(doc); composite != nil && !r.log.hasError(doc, "") {
			r.checkComposite(ctx, composite, fmt.Sprintf("%s %s (%s)", doc.GetKind(), doc.GetName(), doc.Position()), 0)
		}
	}
	for _, c := range r.compositions {
		if c.rendered || c.hasErrors {
			continue
		}
		sample := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
		sample.SetGroupVersionKind(c.Spec.CompositeTypeRef.GroupVersionKind())
		sample.SetName("example")
		if r.checkRender(ctx, c, sample, "", 0); !c.rendered && c.hasTemplate() {
			unrendered = append(unrendered, c.Name)
		}
	}
	slices.Sort(unrendered)
	return slices.Compact(unrendered)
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

// compositeOf returns nil for what is neither a claim nor a composite.
func (r *renderChecker) compositeOf(doc manifest.Document) *unstructured.Unstructured {
	xrd, isClaim := r.xrds.Find(doc.GroupVersionKind().GroupKind())
	if xrd == nil {
		return nil
	}
	u := doc.DeepCopy()
	if !isClaim {
		return u
	}
	u.SetNamespace(cmp.Or(u.GetNamespace(), r.namespace, "default"))
	kind, err := xr.KindOf(xrd)
	if err == nil {
		_, err = offline.ApplyDefaults(xrd, u)
	}
	if err != nil {
		return nil
	}
	env, _ := r.environments.ForNamespace(u.GetNamespace()) // If two Environments list the namespace, the hub reports that.
	composite, _ := kind.FromClaim(u, env, offline.StandIn(u, env))
	return composite
}

func (r *renderChecker) checkComposite(ctx context.Context, composite *unstructured.Unstructured, origin string, depth int) {
	xrd, isClaim := r.xrds.Find(composite.GroupVersionKind().GroupKind())
	if xrd == nil || isClaim || depth >= render.MaxNesting {
		return
	}
	var all []xpv1.Composition
	for _, c := range r.compositions {
		all = append(all, c.Composition)
	}
	name, _ := xr.SelectComposition(xrd, composite, all) // Its Composition need not be among the files.
	for _, c := range r.compositions {
		if c.Name == name && !c.hasErrors {
			r.checkRender(ctx, c, composite, origin, depth)
		}
	}
}

// checkRender takes an empty origin for a sample. A failure is no finding, since the render may need what only the hub has.
func (r *renderChecker) checkRender(ctx context.Context, c *compiledComposition, composite *unstructured.Unstructured, origin string, depth int) {
	in := render.Input{Composite: composite, Lookup: r.files}
	if xrd, _ := r.xrds.Find(composite.GroupVersionKind().GroupKind()); xrd != nil {
		if _, err := offline.ApplyDefaults(xrd, composite); err != nil {
			return
		}
		in.IgnoreFleet = xcrd.AuthorDefines(xrd, "spec", "fleet")
	}
	result, _ := c.Render(ctx, in)
	if result == nil {
		return
	}
	c.rendered = true
	for _, resource := range result.Resources {
		for _, problem := range r.schemas.checkFields(resource.Object) {
			if problem.wrongType {
				problem.severity = Warning // A value from a live resource may replace it.
			}
			if fault := problem.shownPath + ": " + problem.message; !c.reported[resource.Name+fault] && (origin != "" || !problem.wrongType) {
				c.reported[resource.Name+fault] = true
				r.log.addf(problem.severity, c.doc, "", "as rendered for %s, the resource %q has %s", cmp.Or(origin, "the XRD's defaults"), resource.Name, fault)
			}
		}
		if origin != "" {
			r.checkComposite(ctx, resource.Object, origin, depth+1)
		}
	}
}
