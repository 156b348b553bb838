package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
)

func (c *checker) checkComposition(doc manifest.Document) {
	var composition xpv1.Composition
	if !c.log.decode(doc, &composition) {
		return
	}
	c.checkTemplates(doc, "spec")
	for i := range listAt(doc, "spec.pipeline") {
		c.checkTemplates(doc, fmt.Sprintf("spec.pipeline[%d].input", i))
	}
	compiled, err := render.Compile(composition.Name, &composition.Spec)
	if err == nil {
		err = compiled.DeferredProblems()
	}
	if invalid, ok := errors.AsType[*render.InvalidError](err); ok {
		for _, p := range invalid.Problems {
			if !c.log.hasError(doc, p.Field) {
				c.log.addf(Error, doc, p.Field, "%s", strings.TrimSuffix(p.Message+" (in "+p.Within+")", " (in )"))
			}
		}
		return
	}
	c.compositions = append(c.compositions, &compiledComposition{Program: compiled, Composition: composition, doc: doc, hasErrors: err != nil || c.log.hasError(doc, ""), reported: map[string]bool{}})
	gvk := composition.Spec.CompositeTypeRef.GroupVersionKind()
	version, defined := c.referenceableVersions[gvk.GroupKind()]
	switch {
	case !defined && c.schemas.crds[gvk.GroupKind()] != nil:
		c.log.addf(Error, doc, "spec.compositeTypeRef.kind", "%s is not a composite; a Composition names its XRD's names.kind", gvk.Kind)
	case defined:
		if version != gvk.Version {
			c.log.addf(Warning, doc, "spec.compositeTypeRef.apiVersion", "the XRD's referenceable version is %s", version)
			gvk.Version = version
		}
		s, _ := c.schemas.schema(gvk) // a schema that cannot be read is reported on its XRD
		for _, read := range compiled.Reads() {
			if s != nil && !hasPath(s.Structure, read.Path) {
				c.log.addf(Warning, doc, read.Field, "%s is not in the XRD%s", read.Path, suggestion(s.Structure, read.Path))
			}
		}
	}
}

// checkTemplates checks the templates below a field of a Composition, and where their patches write.
func (c *checker) checkTemplates(doc manifest.Document, parent string) {
	sets := map[string]string{}
	for i := range listAt(doc, parent+".patchSets") {
		set := fmt.Sprintf("%s.patchSets[%d]", parent, i)
		sets[valueAt[string](doc, set+".name")] = set
	}
	for i := range listAt(doc, parent+".resources") {
		template := fmt.Sprintf("%s.resources[%d]", parent, i)
		base := &unstructured.Unstructured{Object: valueAt[map[string]any](doc, template+".base")}
		for _, problem := range c.schemas.checkFields(base) {
			if problem = problem.withPrefix(template + ".base"); !problem.wrongType { // A patch may replace a placeholder.
				c.log.addProblem(doc, problem)
			}
		}
		for j := range listAt(doc, template+".patches") {
			patch := fmt.Sprintf("%s.patches[%d]", template, j)
			if set, found := sets[valueAt[string](doc, patch+".patchSetName")]; found {
				for k := range listAt(doc, set+".patches") {
					c.checkPatch(doc, fmt.Sprintf("%s.patches[%d]", set, k), base)
				}
			} else {
				c.checkPatch(doc, patch, base)
			}
		}
	}
}

// checkPatch checks a patch that writes into an Object's manifest, or into a resource of a built-in kind.
func (c *checker) checkPatch(doc manifest.Document, patch string, base *unstructured.Unstructured) {
	if kind := valueAt[string](doc, patch+".type"); kind != "" && !strings.Contains(kind, "From") {
		return
	}
	field := patch + ".toFieldPath"
	if valueAt[string](doc, field) == "" {
		field = patch + ".fromFieldPath"
	}
	target, s, inside := valueAt[string](doc, field), c.schemas.builtIns.of(base.GroupVersionKind()), true
	if inner := manifestOf(base); inner != nil {
		target, inside = strings.CutPrefix(target, manifestPath+".")
		base, s = inner, c.schemas.structureOf(inner.GroupVersionKind())
	}
	path, err := fieldpath.Parse(strings.ReplaceAll(target, "[*]", "[0]"))
	if s == nil || !inside || err != nil {
		return
	}
	// A wildcard or a number can also stand for the keys of a mapping.
	if n, last := resolvePath(s, path); n < len(path) && (path[n].Type == fieldpath.SegmentField || last.Type != "object") {
		c.log.addf(Error, doc, field, "%s has no field %s%s", base.GetKind(), target, suggestionIn(s, path.String()))
	}
}

// valueAt returns the zero value if the field is absent or of another type.
func valueAt[T any](doc manifest.Document, path string) T {
	found, _ := fieldpath.Pave(doc.Object).GetValue(path)
	value, _ := found.(T)
	return value
}

func listAt(doc manifest.Document, path string) []any { return valueAt[[]any](doc, path) }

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
