package composite

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// fieldManager is that of every write but the applies of children and the connection secret.
const fieldManager, secretFieldManager = "axle-composite", "axle"

// A writer makes the requests that change composites and their children.
type writer struct {
	store *store.Store
	// live reads from the API server.
	live     client.Reader
	retained removal.Records
	secrets  connection.Publisher
}

// updateComposite stores next if it differs, and returns the composite as the API server then has it.
func (w writer) updateComposite(ctx context.Context, c composite, next *unstructured.Unstructured) (composite, error) {
	if sameJSON(c.object.Object, next.Object) {
		return c, nil
	}
	item, err := w.store.Update(ctx, next, fieldManager)
	if err != nil {
		return c, fmt.Errorf("update %s: %w", c.ref, err)
	}
	c.object = item.Unstructured()
	return c, nil
}

// validating holds a write to the XRD's rules for the fields of a section that the Composition has just
// changed. The rest was accepted before, perhaps by an earlier schema, or is the hub's.
func validating(ctx context.Context, section string, rendered map[string]any, before, after any) context.Context {
	var changed []string
	for name := range rendered {
		if !sameJSON(field.Get(before, name), field.Get(after, name)) {
			changed = append(changed, section+"."+name)
		}
	}
	return store.Validated(ctx, changed)
}

// reclaimChildren points owner references that a restore left stale or stripped at the composite, before
// the garbage collector finds them. A child that the collector has deleted already must stay as it is:
// the stale reference is what tells that child's controller to delete nothing.
func (w writer) reclaimChildren(ctx context.Context, c composite, found children) error {
	confirmed := false
	for i, child := range found {
		if child.live == nil || child.live.GetDeletionTimestamp() != nil || metav1.IsControlledBy(child.live, c.object) {
			continue
		}
		if !confirmed {
			// Orphaning strips owners too, and the cache may not show that deletion yet.
			live, err := w.liveMetadata(ctx, c.ref)
			if err != nil {
				return err
			}
			if live == nil || live.ResourceVersion != c.object.GetResourceVersion() {
				return errStale
			}
			confirmed = true
		}
		patched, err := w.setController(ctx, c, child.live, c.controllerRef())
		if err != nil {
			return err
		}
		found[i].live = patched
	}
	return nil
}

// setController replaces a child's controller, or removes it. The composite is recorded as the child's
// parent either way.
func (w writer) setController(ctx context.Context, c composite, u *unstructured.Unstructured, controller *metav1.OwnerReference) (*unstructured.Unstructured, error) {
	owners := lineage.WithoutController(u)
	if controller != nil {
		owners = append(owners, *controller)
	}
	annotations := map[string]any{lineage.AnnotationParent: c.ref.Mark(), removal.AnnotationRetained: nil}
	if first := annotation(c.object, keys.AnnotationFirstUID); first != "" {
		annotations[lineage.AnnotationParentUID] = first
	}
	patched, err := w.patchMetadata(ctx, u, map[string]any{"ownerReferences": owners, "annotations": annotations})
	if err != nil {
		return nil, fmt.Errorf("set the owner of %s: %w", refTo(u), err)
	}
	return patched, nil
}

// liveMetadata asks the API server. It returns nil for a resource or a kind that does not exist.
func (w writer) liveMetadata(ctx context.Context, ref lineage.Ref) (*metav1.PartialObjectMetadata, error) {
	m := changes.Metadata(ref.GroupVersionKind)
	err := w.live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, m)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return m, nil
}

// patchMetadata changes fields of a resource's metadata, unless it has changed since it was read.
func (w writer) patchMetadata(ctx context.Context, u *unstructured.Unstructured, fields map[string]any) (*unstructured.Unstructured, error) {
	if fields["resourceVersion"] == nil {
		fields["resourceVersion"] = u.GetResourceVersion()
	}
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err != nil {
		return nil, err
	}
	item, err := w.store.Patch(ctx, u.GroupVersionKind(), client.ObjectKeyFromObject(u), types.MergePatchType, patch, fieldManager)
	if apierrors.IsNotFound(err) {
		return nil, errStale
	} else if err != nil {
		return nil, err
	}
	return item.Unstructured(), nil
}

// deleteChild deletes a child, unless it has changed since it was read.
func (w writer) deleteChild(ctx context.Context, u *unstructured.Unstructured) error {
	item := &store.Item{}
	item.SetGroupVersionKind(u.GroupVersionKind())
	item.Namespace, item.Name, item.UID, item.ResourceVersion = u.GetNamespace(), u.GetName(), u.GetUID(), u.GetResourceVersion()
	item.Labels = u.GetLabels()
	if err := w.store.DeleteUnchanged(ctx, item); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s: %w", refTo(u), err)
	}
	return nil
}
