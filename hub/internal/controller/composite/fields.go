package composite

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

var (
	usageKind    = v1beta1.GroupVersion.WithKind("Usage").GroupKind()
	functionKind = schema.GroupKind{Group: "pkg.crossplane.io", Kind: "Function"}
)

func isObject(kind schema.GroupVersionKind) bool {
	return kind.GroupKind() == objectv1.ObjectKind.GroupKind()
}

// manifestOf returns what an Object delivers, and nil for any other kind.
func manifestOf(u *unstructured.Unstructured) map[string]any {
	if !isObject(u.GroupVersionKind()) {
		return nil
	}
	return field.Map(u.Object, "spec", "forProvider", "manifest")
}

// isManagedResource reports whether u belongs to a provider that runs beside the hub.
func isManagedResource(u *unstructured.Unstructured) bool {
	return field.Get(u.Object, "spec", "forProvider") != nil && !isObject(u.GroupVersionKind())
}

func refTo(u *unstructured.Unstructured) lineage.Ref { return lineage.To(u.GroupVersionKind(), u) }

func hasID(id lineage.ID) func(lineage.Ref) bool {
	return func(r lineage.Ref) bool { return r.ID() == id }
}

// rootName returns the name of the outermost composite that a resource is labelled with.
func rootName(u *unstructured.Unstructured) string {
	return field.Text(u.Object, "metadata", "labels", keys.LabelComposite)
}

func annotate(u *unstructured.Unstructured, key, value string) {
	field.Put(u.Object, value, "metadata", "annotations", key)
}

func annotation(u *unstructured.Unstructured, key string) string {
	return field.Text(u.Object, "metadata", "annotations", key)
}

// statusOf returns a copy of a resource's status that is never nil.
func statusOf(u *unstructured.Unstructured) map[string]any {
	fields := map[string]any{}
	merge(fields, field.Map(u.Object, "status"))
	return fields
}

func hasConditions(u *unstructured.Unstructured) bool {
	return field.Get(u.Object, "status", "conditions") != nil
}

// conditionOf returns a resource's condition, or an empty one.
func conditionOf(u *unstructured.Unstructured, conditionType string) metav1.Condition {
	for _, c := range field.List(u.Object, "status", "conditions") {
		if field.Text(c, "type") == conditionType {
			generation, _ := field.Get(c, "observedGeneration").(int64)
			return metav1.Condition{
				Type: conditionType, Status: metav1.ConditionStatus(field.Text(c, "status")), Reason: field.Text(c, "reason"),
				Message: field.Text(c, "message"), ObservedGeneration: generation,
			}
		}
	}
	return metav1.Condition{}
}

// merge copies src into dst. Maps are merged, and anything else is replaced.
func merge(dst, src map[string]any) {
	for key, value := range src {
		fields, isMap := value.(map[string]any)
		if !isMap {
			dst[key] = runtime.DeepCopyJSONValue(value)
			continue
		}
		into, ok := dst[key].(map[string]any)
		if !ok {
			into = map[string]any{}
			dst[key] = into
		}
		merge(into, fields)
	}
}
