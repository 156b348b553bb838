package diff

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

const knownOnceRendered = "(known once rendered)"

// maskDifferences replaces the texts and numbers of a that differ in b, and reports whether it did.
func maskDifferences(a, b map[string]any) bool {
	masked := false
	var mask func(a, b any) any
	mask = func(a, b any) any {
		switch value := a.(type) {
		case map[string]any:
			other, _ := b.(map[string]any)
			for key := range value {
				value[key] = mask(value[key], other[key])
			}
		case []any:
			other, _ := b.([]any)
			for i := range min(len(value), len(other)) {
				value[i] = mask(value[i], other[i])
			}
		default:
			if !reflect.DeepEqual(a, b) {
				masked = true
				return knownOnceRendered
			}
		}
		return a
	}
	mask(a, b)
	return masked
}

// liveReads are the places where a Composition takes a value from live state. Offline such a value is
// absent, and a patch or template skips it without an error.
type liveReads struct {
	// everywhere are the reads that affect all of its resources.
	everywhere []string
	byResource map[string][]string
	templates  map[string]any
}

func (r *liveReads) of(resource string) []string {
	return slices.Concat(r.everywhere, r.byResource[resource])
}

var templateReadsLive = regexp.MustCompile(`\.observed\.resources|getComposedResource|getComposedConnectionDetails|getResourceCondition|(composite\.resource|\$\w+|\))\.status\b|"status"|\.connectionDetails`)

func findLiveReads(composition map[string]any) *liveReads {
	r := &liveReads{byResource: map[string][]string{}, templates: map[string]any{}}
	spec := field.Map(composition, "spec")
	r.addResources(spec)
	for _, step := range field.List(spec, "pipeline") {
		input := field.Map(step, "input")
		r.addResources(input)
		if templateReadsLive.MatchString(fmt.Sprint(input["inline"])) {
			r.everywhere = append(r.everywhere, fmt.Sprintf("the template of step %q reads live resources", field.Text(step, "step")))
		}
	}
	return r
}

// addResources reads a list of templates with patches, in either mode.
func (r *liveReads) addResources(spec map[string]any) {
	sets := map[string][]any{}
	for _, set := range field.List(spec, "patchSets") {
		sets[field.Text(set, "name")] = field.List(set, "patches")
	}
	for _, patch := range field.List(spec["environment"], "patches") {
		r.everywhere = append(r.everywhere, statusRead(patch)...)
	}
	for i, template := range field.List(spec, "resources") {
		name := cmp.Or(field.Text(template, "name"), fmt.Sprintf("resource-%d", i))
		var patches []any
		for _, patch := range field.List(template, "patches") {
			patches = append(append(patches, patch), sets[field.Text(patch, "patchSetName")]...)
		}
		r.templates[name] = []any{field.Get(template, "base"), patches}
		for _, patch := range patches {
			switch field.Text(patch, "type") {
			case "", "FromCompositeFieldPath", "CombineFromComposite":
				r.byResource[name] = append(r.byResource[name], statusRead(patch)...)
			case "ToEnvironmentFieldPath", "CombineToEnvironment":
				r.everywhere = append(r.everywhere, fmt.Sprintf("the environment is patched from the live resource %q", name))
			}
		}
	}
}

func statusRead(patch any) []string {
	var found []string
	for _, from := range append(slices.Clone(field.List(patch, "combine", "variables")), patch) {
		if path := field.Text(from, "fromFieldPath"); strings.HasPrefix(path, "status.") {
			found = append(found, fmt.Sprintf("%s is patched from the composite's %s", cmp.Or(field.Text(patch, "toFieldPath"), path), path))
		}
	}
	return found
}

// copiedFields names what an Object takes from other resources on the hub.
func copiedFields(object *objectv1.Object) []string {
	copied := map[string]bool{}
	for _, ref := range object.Spec.References {
		if from := cmp.Or(ref.PatchesFrom, ref.FromObject); from != nil && (ref.PatchesFrom != nil || ref.ToFieldPath != "") {
			to := strings.TrimPrefix(cmp.Or(ref.ToFieldPath, from.FieldPath), "spec.forProvider.manifest.")
			copied[fmt.Sprintf("%s is copied from %s %s on the hub", to, cmp.Or(from.Kind, kindObject.Kind), from.Name)] = true
		}
	}
	return slices.Sorted(maps.Keys(copied))
}
