package retainedresource

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/storageversion"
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
		if twin, err := c.twinOf(ctx, item); twin != "" || err != nil {
			return progress{waiting: fmt.Sprintf("%s %s stands for the same external resource, so it is not deleted: release it", ref.Kind, twin)}, err
		}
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

// twinOf names another managed resource with the same external name and ProviderConfig, as a renamed
// entry makes one. The provider would delete the external resource from under it.
func (c *Controller) twinOf(ctx context.Context, item *store.Item) (string, error) {
	name := item.Annotations[keys.AnnotationExternalName]
	if name == "" {
		return "", nil
	}
	config := func(u *unstructured.Unstructured) string {
		value, _, _ := unstructured.NestedString(u.Object, "spec", "providerConfigRef", "name")
		return cmp.Or(value, "default")
	}
	all, err := storageversion.List(ctx, c.h.Reader, item.GroupVersionKind())
	for _, other := range all {
		if other.GetUID() != item.UID && other.GetAnnotations()[keys.AnnotationExternalName] == name &&
			other.GetAnnotations()[removal.AnnotationRetained] == "" && config(other) == config(item.Unstructured()) {
			c.changed.Add(item.Annotations[removal.AnnotationRetained], lineage.To(item.GroupVersionKind(), other).ID())
			return other.GetName(), nil
		}
	}
	return "", err
}
