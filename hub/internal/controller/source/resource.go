package source

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/converge"
)

// A resource is one manifest of a folder, ready to apply but for its namespace.
type resource struct {
	stated  folder.ID // as the manifest has it
	version string
	json    []byte
	digest  string
	values  int // how many mappings, lists and scalars json has
	// origin gives positions for errors. It has no content.
	origin manifest.Document
	reach  reach
}

// newResource takes over doc, and drops from it what a Source never applies.
func newResource(doc manifest.Document) (*resource, error) {
	res := &resource{stated: folder.IDOf(doc.Unstructured), version: doc.GroupVersionKind().Version, origin: doc, reach: reachOf(doc)}
	res.origin.Unstructured = nil
	if res.stated.GroupKind == kindSecret {
		if err := foldStringData(doc); err != nil {
			return nil, err
		}
	}
	// People commit what `kubectl get` printed. These fields are the hub's, and mean nothing here.
	delete(doc.Object, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(doc.Object, "metadata", name)
	}
	for _, name := range []string{"labels", "annotations"} {
		pairs := field.Map(doc.Object, "metadata", name)
		for key, value := range pairs {
			if keys.IsState(key) || key == corev1.LastAppliedConfigAnnotation {
				delete(pairs, key)
			} else if value == nil {
				pairs[key] = ""
			}
		}
	}
	converge.DropPlaceholders(doc.Object)
	var err error
	if res.json, err = json.Marshal(doc.Object); err != nil {
		return nil, doc.Errorf("", "%w", err)
	}
	res.digest = digest(res.json)
	return res, nil
}

// foldStringData does to a Secret what the API server would, so that it can be compared and pruned
// by key. It also finds the faults whose message from the API server would quote a value.
func foldStringData(doc manifest.Document) error {
	data := map[string]any{}
	for _, name := range []string{"data", "stringData"} {
		pairs, ok := doc.Object[name].(map[string]any)
		if !ok && doc.Object[name] != nil {
			return doc.Errorf(name, "%s is not a mapping", name)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			text, ok := pairs[key].(string)
			if !ok && pairs[key] != nil {
				return doc.Errorf(name+"["+key+"]", "the value of %s is not text: put it in quotes", key)
			}
			value := []byte(text)
			if name == "data" {
				var err error
				if value, err = base64.StdEncoding.DecodeString(text); err != nil {
					return doc.Errorf(name+"["+key+"]", "the value of %s is not base64", key)
				}
			}
			data[key] = base64.StdEncoding.EncodeToString(value)
		}
		delete(doc.Object, name)
	}
	if len(data) > 0 {
		doc.Object["data"] = data
	}
	return nil
}

// manifest returns what the Source of that name applies.
func (r *resource) manifest(source, namespace string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	_ = kjson.Unmarshal(r.json, &u.Object) // it was encoded from such a map
	u.SetNamespace(namespace)
	annotations := map[string]string{fleet.AnnotationSource: source, keys.AnnotationApplied: r.digest}
	maps.Copy(annotations, u.GetAnnotations())
	u.SetAnnotations(annotations)
	return u
}

// errorf places an error at the resource's manifest.
func (r *resource) errorf(format string, args ...any) error {
	return r.origin.Errorf("", "%s "+format, append([]any{r.stated}, args...)...)
}

// fingerprint sums up the values that an object has in the fields that a manifest sets. A list
// counts as one value, since the API server replaces most lists whole.
func fingerprint(manifest, object map[string]any) string {
	projected, _ := project(manifest, object).(map[string]any)
	// The store has one version for all Objects.
	delete(projected, "apiVersion")
	text, _ := json.Marshal(projected) // both came from JSON
	return digest(text)
}

// project returns the parts of value that shape has too.
func project(shape, value any) any {
	fields, isMap := shape.(map[string]any)
	values, alsoMap := value.(map[string]any)
	if !isMap || !alsoMap {
		return value
	}
	projected := make(map[string]any, len(fields))
	for name, inner := range fields {
		if inner != nil {
			projected[name] = project(inner, values[name])
		}
	}
	return projected
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}
