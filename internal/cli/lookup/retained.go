package lookup

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// RetainedKind is the kind of the records of retained resources.
var RetainedKind = fleetv1alpha1.GroupVersion.WithKind("RetainedResource")

// Retained returns the hub's RetainedResources, by name.
func (h Client) Retained(ctx context.Context) (records []fleetv1alpha1.RetainedResource, err error) {
	err = h.ForEach(ctx, RetainedKind, func(u *unstructured.Unstructured) error {
		var record fleetv1alpha1.RetainedResource
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &record); err != nil {
			return fmt.Errorf("read RetainedResource %s: %w", u.GetName(), err)
		}
		records = append(records, record)
		return nil
	})
	return records, err
}
