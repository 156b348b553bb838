package composite

import (
	"encoding/base64"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/axle-hub/axle/internal/converge/compare"
)

// holds reports whether live has every rendered field, judged without asking the API server. What
// others filled in does not count against it.
func holds(desired, live *unstructured.Unstructured) bool {
	kind := desired.GroupVersionKind()
	c := compare.Subset{BuiltIn: scheme.Scheme.IsGroupRegistered(kind.Group), UnorderedLists: isProvided(desired)}
	for key, want := range desired.Object {
		got := live.Object[key]
		switch {
		case key == "apiVersion" || key == "status":
			continue
		case key == "metadata":
			// Others add finalizers and owners as a matter of course.
			want = map[string]any{"labels": dig(want, "labels"), "annotations": dig(want, "annotations")}
		case key == "stringData" && kind == secretKind:
			want, got = encoded(want), live.Object["data"]
		}
		if !c.Holds(want, got) {
			return false
		}
	}
	path := []string{"spec", "forProvider", "manifest"}
	return !isObject(kind) || !addedInList(c, dig(desired.Object, path...), dig(live.Object, path...))
}

// addedInList finds additions to the entries of a manifest's lists. Nobody fills those in, so they are edits.
func addedInList(c compare.Subset, want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			if addedInList(c, value, dig(got, key)) {
				return true
			}
		}
	case []any:
		return !c.Holds(got, want)
	}
	return false
}

func encoded(stringData any) map[string]any {
	plain, _ := stringData.(map[string]any)
	data := maps.Clone(plain)
	for key, value := range plain {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return data
}
