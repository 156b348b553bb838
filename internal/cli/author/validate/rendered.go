package validate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/forecast"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// A compiledComposition is a Composition that compiles.
type compiledComposition struct {
	*render.Program
	v1.Composition
	doc manifest.Document
	// hasErrors is true if it has errors already, which a render would only repeat.
	hasErrors   bool
	rendered bool
	// reported has the faults of its renders, so that many claims give one finding.
	reported map[string]bool
}

// renderChecker renders with the built-in functions, and with nothing but the files to look up.
type renderChecker struct {
	*checker
	files        render.Fixed
	environments fleet.Environments
}

// rendered checks what the Compositions make of the claims and composites among docs. One that
// renders none of them gets a composite that has only its XRD's defaults.
func (c *checker) rendered(ctx context.Context, docs []manifest.Document) {
	r := renderChecker{checker: c}
	for _, doc := range docs {
		r.files = append(r.files, doc.Unstructured)
		var env fleet.Environment
		if doc.GroupVersionKind() == fleet.GroupVersion.WithKind("Environment") && doc.Decode(&env) == nil && r.environments.Named(env.Name) == nil {
			r.environments = append(r.environments, env)
		}
	}
	for _, doc := range docs {
		if composite := r.compositeOf(doc); composite != nil && !c.hasError(doc, "") {
			r.checkComposite(ctx, composite, fmt.Sprintf("%s %s (%s)", doc.GetKind(), doc.GetName(), doc.Position()), 0)
		}
	}
	for _, p := range c.compositions {
		if p.rendered || p.hasErrors {
			continue
		}
		sample := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
		sample.SetGroupVersionKind(p.Spec.CompositeTypeRef.GroupVersionKind())
		sample.SetName("example")
		if r.checkRender(ctx, p, sample, "", 0); !p.rendered && p.hasTemplate() {
			c.Unrendered = append(c.Unrendered, p.Name)
		}
	}
	slices.Sort(c.Unrendered)
	c.Unrendered = slices.Compact(c.Unrendered)
}

// hasTemplate reports whether a step makes resources that are not written out as bases.
func (p *compiledComposition) hasTemplate() bool {
	for i := range listAt(p.doc, "spec.pipeline") {
		if input := valueAt[map[string]any](p.doc, fmt.Sprintf("spec.pipeline[%d].input", i)); input != nil && input["resources"] == nil {
			return true
		}
	}
	return false
}

func (c *checker) definitionOf(kind schema.GroupKind) (_ *v1.CompositeResourceDefinition, isClaim bool) {
	for _, xrd := range c.xrds {
		if isClaim = xrd.OffersClaim() && xrd.ClaimGVK().GroupKind() == kind; isClaim || xrd.CompositeGVK().GroupKind() == kind {
			return xrd, isClaim
		}
	}
	return nil, false
}

// compositeOf returns nil for what is neither a claim nor a composite.
func (r renderChecker) compositeOf(doc manifest.Document) *unstructured.Unstructured {
	xrd, isClaim := r.definitionOf(doc.GroupVersionKind().GroupKind())
	if xrd == nil {
		return nil
	}
	u := doc.DeepCopy()
	if !isClaim {
		return u
	}
	u.SetNamespace(cmp.Or(u.GetNamespace(), r.options.Namespace, "default"))
	kind, err := xr.KindOf(xrd)
	if err == nil {
		_, err = Default(xrd, u)
	}
	if err != nil {
		return nil
	}
	env, _ := r.environments.ForNamespace(u.GetNamespace()) // Two that list it are the hub's to report.
	composite, _ := kind.FromClaim(u, env, forecast.StandIn(u, env))
	return composite
}

func (r renderChecker) checkComposite(ctx context.Context, composite *unstructured.Unstructured, origin string, depth int) {
	xrd, isClaim := r.definitionOf(composite.GroupVersionKind().GroupKind())
	if xrd == nil || isClaim || depth >= render.MaxNesting {
		return
	}
	var all []v1.Composition
	for _, p := range r.compositions {
		all = append(all, p.Composition)
	}
	name, _ := xr.SelectComposition(xrd, composite, all) // Its Composition need not be among the files.
	for _, p := range r.compositions {
		if p.Name == name && !p.hasErrors {
			r.checkRender(ctx, p, composite, origin, depth)
		}
	}
}

// checkRender takes an empty origin for a sample. A failure is no finding, since the render may need what only the hub has.
func (r renderChecker) checkRender(ctx context.Context, p *compiledComposition, composite *unstructured.Unstructured, origin string, depth int) {
	in := render.Input{Composite: composite, Lookup: r.files}
	if xrd, _ := r.definitionOf(composite.GroupVersionKind().GroupKind()); xrd != nil {
		if _, err := Default(xrd, composite); err != nil {
			return
		}
		in.IgnoreFleet = xcrd.AuthorDefines(xrd, "spec", "fleet")
	}
	result, _ := p.Render(ctx, in)
	if result == nil {
		return
	}
	p.rendered = true
	for _, resource := range result.Resources {
		for _, m := range r.checkFields(resource.Object) {
			if m.wrongType {
				m.severity = Warning // A value from a live resource may replace it.
			}
			if fault := m.shownPath + ": " + m.message; !p.reported[resource.Name+fault] && (origin != "" || !m.wrongType) {
				p.reported[resource.Name+fault] = true
				r.addf(m.severity, p.doc, "", "as rendered for %s, the resource %q has %s", cmp.Or(origin, "the XRD's defaults"), resource.Name, fault)
			}
		}
		if origin != "" {
			r.checkComposite(ctx, resource.Object, origin, depth+1)
		}
	}
}
