package xr

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// AnnotationRemovedFields holds the part of a copy's spec that its XRD no longer has, and that the
// API server would prune. An undo can bring such fields back, and the revision that it returns to reads them.
const AnnotationRemovedFields = keys.StatePrefix + "removed-fields"

// WithRemovedFields returns the composite with the fields of AnnotationRemovedFields in its spec. If there are none
// it returns the composite itself, and otherwise a copy.
func WithRemovedFields(composite *unstructured.Unstructured) *unstructured.Unstructured {
	stored := field.Text(composite.Object, "metadata", "annotations", AnnotationRemovedFields)
	var removed map[string]any
	if stored == "" || json.Unmarshal([]byte(stored), &removed) != nil {
		return composite // The claim controller replaces a damaged annotation.
	}
	whole := composite.DeepCopy()
	merge(ensureMap(whole.Object, "spec"), removed, nil)
	return whole
}

// recordRemovedFields stores on the composite what the API server will prune from the given spec.
func (k Kind) recordRemovedFields(composite *unstructured.Unstructured, given map[string]any) error {
	pruned := runtime.DeepCopyJSON(given)
	k.shape.Prune(map[string]any{"spec": pruned}, "spec")
	removed := prunedAway(given, pruned)
	if len(removed) == 0 {
		delete(field.Map(composite.Object, "metadata", "annotations"), AnnotationRemovedFields)
		return nil
	}
	stored, err := json.Marshal(removed)
	if err != nil {
		return fmt.Errorf("encode the removed fields of composite %s: %w", composite.GetName(), err)
	}
	ensureMap(composite.Object, "metadata", "annotations")[AnnotationRemovedFields] = string(stored)
	return nil
}

// prunedAway returns what must be merged into pruned to get whole. A list is merged as one value.
func prunedAway(whole, pruned map[string]any) map[string]any {
	missing := map[string]any{}
	for name, value := range whole {
		kept, isKept := pruned[name]
		inner, isObject := value.(map[string]any)
		switch {
		case isKept && reflect.DeepEqual(value, kept):
		case isKept && isObject:
			missing[name] = prunedAway(inner, field.Map(pruned, name))
		default:
			missing[name] = value
		}
	}
	return missing
}
