package validate

import (
	"fmt"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/content/manifest"
)

// checkTemplates checks the templates of a Composition in either mode, and where their patches write.
func (c *checker) checkTemplates(doc manifest.Document) {
	c.checkTemplatesAt(doc, "spec")
	for i := range listAt(doc, "spec.pipeline") {
		c.checkTemplatesAt(doc, fmt.Sprintf("spec.pipeline[%d].input", i))
	}
}

func (c *checker) checkTemplatesAt(doc manifest.Document, parent string) {
	sets := map[string]string{}
	for i := range listAt(doc, parent+".patchSets") {
		set := fmt.Sprintf("%s.patchSets[%d]", parent, i)
		sets[valueAt[string](doc, set+".name")] = set
	}
	for i := range listAt(doc, parent+".resources") {
		template := fmt.Sprintf("%s.resources[%d]", parent, i)
		base := &unstructured.Unstructured{Object: valueAt[map[string]any](doc, template+".base")}
		for _, m := range c.checkFields(base) {
			if m = m.withPrefix(template + ".base"); !m.wrongType { // A patch may replace a placeholder.
				c.addProblem(doc, m)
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
func (c *checker) checkPatch(doc manifest.Document, checkPatch string, base *unstructured.Unstructured) {
	if kind := valueAt[string](doc, checkPatch+".type"); kind != "" && !strings.Contains(kind, "From") {
		return
	}
	field := checkPatch + ".toFieldPath"
	if valueAt[string](doc, field) == "" {
		field = checkPatch + ".fromFieldPath"
	}
	target, s, inside := valueAt[string](doc, field), c.builtIns.of(base.GroupVersionKind()), true
	if inner := manifestOf(base); inner != nil {
		target, inside = strings.CutPrefix(target, manifestPath+".")
		base, s = inner, c.structureOf(inner.GroupVersionKind())
	}
	path, err := fieldpath.Parse(strings.ReplaceAll(target, "[*]", "[0]"))
	if s == nil || !inside || err != nil {
		return
	}
	// A wildcard or a number can also stand for the keys of a mapping.
	if n, last := resolvePath(s, path); n < len(path) && (path[n].Type == fieldpath.SegmentField || last.Type != "object") {
		c.addf(Error, doc, field, "%s has no field %s%s", base.GetKind(), target, suggestionIn(s, path.String()))
	}
}

// valueAt returns the zero value if the field is absent or of another type.
func valueAt[T any](doc manifest.Document, path string) T {
	found, _ := fieldpath.Pave(doc.Object).GetValue(path)
	value, _ := found.(T)
	return value
}

func listAt(doc manifest.Document, path string) []any { return valueAt[[]any](doc, path) }
