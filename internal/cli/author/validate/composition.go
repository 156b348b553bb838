package validate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/render"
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
