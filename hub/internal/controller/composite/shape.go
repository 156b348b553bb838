package composite

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A shape is the schema of the composites that a controller reconciles.
type shape struct{ xcrd.Shape }

// hubStatus are the status fields that are not the author's.
var hubStatus = []string{"conditions", "connectionDetails", "claimConditionTypes"}

// status returns the composite's status with the rendered fields. As in Crossplane, a pipeline's
// fields replace the author's earlier ones, and those of Resources mode are added to them.
func (s shape) status(composite *unstructured.Unstructured, rendered map[string]any, replace bool) map[string]any {
	status := storedStatus(composite)
	if replace {
		maps.DeleteFunc(status, func(field string, _ any) bool { return !slices.Contains(hubStatus, field) })
	}
	merge(status, rendered)
	s.Conform(map[string]any{"status": status}, "status")
	return status
}

// storedStatus returns a copy that is never nil.
func storedStatus(composite *unstructured.Unstructured) map[string]any {
	status := map[string]any{}
	stored, _ := composite.Object["status"].(map[string]any)
	merge(status, stored)
	return status
}

// validating holds a write to the XRD's rules for the fields of a section that the Composition has just
// changed. The rest was accepted before, perhaps by an earlier schema, or is the hub's.
func validating(ctx context.Context, section string, rendered map[string]any, before, after any) context.Context {
	var changed []string
	for field := range rendered {
		if !sameJSON(dig(before, field), dig(after, field)) {
			changed = append(changed, section+"."+field)
		}
	}
	return store.Validated(ctx, changed)
}
