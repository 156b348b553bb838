package composite

import (
	"bytes"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

var (
	secretKind = corev1.SchemeGroupVersion.WithKind("Secret")
	usageKind  = v1beta1.GroupVersion.WithKind("Usage").GroupKind()
)

func isObject(kind schema.GroupVersionKind) bool {
	return kind.GroupKind() == objectv1.ObjectKind.GroupKind()
}

// isProvided reports whether u is a managed resource of a provider that runs beside the hub.
func isProvided(u *unstructured.Unstructured) bool {
	return dig(u.Object, "spec", "forProvider") != nil && !isObject(u.GroupVersionKind())
}

func refTo(u *unstructured.Unstructured) lineage.Ref { return lineage.To(u.GroupVersionKind(), u) }

// dig returns the value at a path of map keys, or nil.
func dig(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// text returns the string at a path of map keys, or "".
func text(value any, path ...string) string {
	s, _ := dig(value, path...).(string)
	return s
}

// nested returns the map at a path of keys, making what is missing.
func nested(fields map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, ok := fields[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			fields[key] = next
		}
		fields = next
	}
	return fields
}

// merge copies from into into. Maps are merged, and anything else is replaced.
func merge(into, from map[string]any) {
	for key, value := range from {
		if fields, ok := value.(map[string]any); ok {
			merge(nested(into, key), fields)
		} else {
			into[key] = runtime.DeepCopyJSONValue(value)
		}
	}
}

// sameJSON compares values as the API server would store them: 3 and 3.0 are the same.
func sameJSON(a, b any) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

func annotate(u *unstructured.Unstructured, key, value string) {
	nested(u.Object, "metadata", "annotations")[key] = value
}

func annotation(u *unstructured.Unstructured, key string) string {
	return text(u.Object, "metadata", "annotations", key)
}
