package retained

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/lineage"
	"github.com/axle-hub/axle/hub/internal/removal"
	"github.com/axle-hub/axle/hub/internal/watched"
	"github.com/axle-hub/axle/internal/deletion"
)

// onHub carries out the action on a resource of the hub. Whoever takes such a one back deletes its record.
func (c *Controller) onHub(ctx context.Context, record *fleetv1.RetainedResource) (progress, error) {
	if record.Spec.Action == "" {
		return progress{}, nil
	}
	ref := lineage.Reference(record.Spec.Resource).Ref()
	c.changed.Add(record.Name, ref.ID())
	item, err := c.resources.Get(ctx, ref)
	switch {
	case errors.Is(err, watched.ErrNotServed), err == nil && item == nil:
		return progress{done: true}, nil
	case err != nil:
		return progress{}, err
	case item.DeletionTimestamp != nil:
		return progress{waiting: ref.String() + " is being deleted"}, nil
	}
	// A resource that has lost the annotation is another holder's by now.
	facts := deletion.Facts{
		Cause: deletion.Confirmed, HoldsData: true, OrphanPolicy: record.Spec.Action != fleetv1.RetainedDelete,
		Wanted: item.Annotations[removal.AnnotationRetained] != record.Name,
	}
	switch deletion.Decide(facts) {
	case deletion.Deleted:
		if err := c.h.Store.DeleteUnchanged(ctx, item); client.IgnoreNotFound(err) != nil {
			return progress{}, fmt.Errorf("delete %s: %w", ref, err)
		}
		return progress{}, nil
	case deletion.Left:
		if _, err := c.h.Store.PatchMetadata(ctx, item, removal.Unmarked(item), fieldManager); err != nil {
			return progress{}, fmt.Errorf("release %s: %w", ref, err)
		}
	}
	return progress{done: true}, nil
}
