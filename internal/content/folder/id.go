package folder

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/content/manifest"
)

// ID is what makes a resource the same resource. The API version is no part of it.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// IDOf returns the ID that a manifest states.
func IDOf(u *unstructured.Unstructured) ID {
	return ID{u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName()}
}

// String gives "Kind name" or "Kind namespace/name".
func (id ID) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// Compare orders IDs by kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// checkUnique refuses two documents that define one resource, and names both.
func checkUnique(docs []manifest.Document) error {
	first := make(map[ID]manifest.Document, len(docs))
	for _, d := range docs {
		id := IDOf(d.Unstructured)
		if other, twice := first[id]; twice {
			return definedTwice(d, other.Position())
		}
		first[id] = d
	}
	return nil
}

func definedTwice(d manifest.Document, first manifest.Position) error {
	return d.Errorf("", "%s is also defined at %s", IDOf(d.Unstructured), first)
}

// checkIdentity refuses an apiVersion, name, namespace, label or annotation that is malformed. The getters of
// unstructured would silently read it as absent.
func checkIdentity(d manifest.Document) error {
	if _, err := schema.ParseGroupVersion(d.GetAPIVersion()); err != nil {
		return d.Errorf("apiVersion", "%w", err)
	}
	meta, _ := d.Object["metadata"].(map[string]any)
	for _, field := range []string{"name", "namespace"} {
		text, ok := meta[field].(string)
		if !ok && meta[field] != nil {
			return d.Errorf("metadata."+field, "metadata.%s is not text: put it in quotes", field)
		}
		if faults := content.IsPathSegmentName(text); len(faults) > 0 {
			return d.Errorf("metadata."+field, "metadata.%s %s", field, faults[0])
		}
	}
	if d.GetName() == "" {
		return d.Errorf("metadata", "this %s has no metadata.name", d.GetKind())
	}
	for _, field := range []string{"labels", "annotations"} {
		pairs, ok := meta[field].(map[string]any)
		if !ok && meta[field] != nil {
			return d.Errorf("metadata."+field, "metadata.%s is not a mapping", field)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			if _, ok := pairs[key].(string); !ok && pairs[key] != nil {
				return d.Errorf("metadata."+field+"["+key+"]", "the value of %s in metadata.%s is not text: put it in quotes", key, field)
			}
		}
	}
	return nil
}
