package validate

import (
	"fmt"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/content/manifest"
)

// bases checks the templates of a Composition in either mode, and where their patches write.
func (c *checker) bases(doc manifest.Document) {
	c.templates(doc, "spec")
	for i := range listAt(doc, "spec.pipeline") {
		c.templates(doc, fmt.Sprintf("spec.pipeline[%d].input", i))
	}
}

func (c *checker) templates(doc manifest.Document, parent string) {
	sets := map[string]string{}
	for i := range listAt(doc, parent+".patchSets") {
		set := fmt.Sprintf("%s.patchSets[%d]", parent, i)
		sets[valueAt[string](doc, set+".name")] = set
	}
	for i := range listAt(doc, parent+".resources") {
		template := fmt.Sprintf("%s.resources[%d]", parent, i)
		base := &unstructured.Unstructured{Object: valueAt[map[string]any](doc, template+".base")}
		for _, m := range c.misfits(base) {
			if m = m.below(template + ".base"); !m.wrongType { // A patch may replace a placeholder.
				c.reportMisfit(doc, m)
			}
		}
		for j := range listAt(doc, template+".patches") {
			patch := fmt.Sprintf("%s.patches[%d]", template, j)
			if set, found := sets[valueAt[string](doc, patch+".patchSetName")]; found {
				for k := range listAt(doc, set+".patches") {
					c.patch(doc, fmt.Sprintf("%s.patches[%d]", set, k), base)
				}
			} else {
				c.patch(doc, patch, base)
			}
		}
	}
}

// patch checks a patch that writes into an Object's manifest, or into a resource of a built-in kind.
func (c *checker) patch(doc manifest.Document, patch string, base *unstructured.Unstructured) {
	if kind := valueAt[string](doc, patch+".type"); kind != "" && !strings.Contains(kind, "From") {
		return
	}
	field := patch + ".toFieldPath"
	if valueAt[string](doc, field) == "" {
		field = patch + ".fromFieldPath"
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
	if n, last := follow(s, path); n < len(path) && (path[n].Type == fieldpath.SegmentField || last.Type != "object") {
		c.report(Error, doc, field, "%s has no field %s%s", base.GetKind(), target, suggestionIn(s, path.String()))
	}
}

// valueAt returns the zero value if the field is absent or of another type.
func valueAt[T any](doc manifest.Document, path string) T {
	found, _ := fieldpath.Pave(doc.Object).GetValue(path)
	value, _ := found.(T)
	return value
}

func listAt(doc manifest.Document, path string) []any { return valueAt[[]any](doc, path) }
