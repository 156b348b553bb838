package composite

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// fieldManager is that of every write but the applies of children and the connection secret.
const fieldManager, secretFieldManager = xr.CompositeManager, "axle"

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

// resumeChildren ends the pauses that reconcilePaused began, and no other.
func (w writer) resumeChildren(ctx context.Context, found children) error {
	return w.setPaused(ctx, found, nil, func(u *unstructured.Unstructured) bool {
		return annotation(u, keys.AnnotationPausedWithComposite) != ""
	})
}

// setPaused sets the annotations of a pause on the selected children. A nil value removes them.
func (w writer) setPaused(ctx context.Context, found children, value any, selected func(*unstructured.Unstructured) bool) error {
	for i, c := range found {
		if c.live == nil || !selected(c.live) {
			continue
		}
		annotations := map[string]any{keys.AnnotationPaused: value, keys.AnnotationPausedWithComposite: value}
		patched, err := w.patchMetadata(ctx, c.live, map[string]any{"annotations": annotations})
		if err != nil {
			return fmt.Errorf("change the annotation %s of %s: %w", keys.AnnotationPaused, c.ref, err)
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
	item, err := w.store.PatchMetadata(ctx, itemOf(u), fields, fieldManager)
	if apierrors.IsNotFound(err) {
		return nil, errStale
	} else if err != nil {
		return nil, err
	}
	return item.Unstructured(), nil
}

// itemOf returns as much of a resource as the store needs to patch or delete it.
func itemOf(u *unstructured.Unstructured) *store.Item {
	item := &store.Item{}
	item.SetGroupVersionKind(u.GroupVersionKind())
	item.Namespace, item.Name, item.UID, item.ResourceVersion = u.GetNamespace(), u.GetName(), u.GetUID(), u.GetResourceVersion()
	item.Labels = u.GetLabels()
	return item
}

const parallelApplies = 5

// applyAll applies the resources. Each gets the API server's reply as its Existing, or its error.
func (w writer) applyAll(ctx context.Context, c composite, resources []*desired, mode v1.CompositionMode) {
	var applies errgroup.Group
	applies.SetLimit(parallelApplies)
	for _, d := range resources {
		applies.Go(func() error {
			if err := w.apply(ctx, c, d, mode); err != nil {
				d.err = fmt.Errorf("resource %s: apply %s: %w", d.Name, refTo(d.Object), err)
			}
			return nil
		})
	}
	_ = applies.Wait() // Each resource keeps its own error.
}

func (w writer) apply(ctx context.Context, c composite, d *desired, mode v1.CompositionMode) error {
	if d.takeover == inherit {
		if err := w.inherit(ctx, c, d); err != nil {
			return err
		}
	}
	hadOtherWriter := d.exists() && (d.takeover == inherit || c.restored() || annotation(d.Existing, keys.AnnotationRendered) == "")
	body, manager := applyBody(d), childFieldManager(c.ref)
	secret := redact.MayHoldSecret(body.Object)
	if secret {
		ctx = log.IntoContext(ctx, logr.Discard()) // The API server's warnings are logged, and may quote a value.
	}
	send := w.store.Apply // Crossplane's pipelines apply too, and so are refused an unknown field.
	if mode == v1.CompositionModeResources {
		send = w.applyKnownFields
	}
	item, err := send(ctx, body, manager)
	if err != nil && secret {
		return redact.Refusal(body.GetKind(), err)
	} else if err != nil {
		return err
	}
	d.created, d.Existing = !d.exists(), item.Unstructured()
	if hadOtherWriter {
		return w.dropFormerManagers(ctx, d.Existing, manager)
	}
	return nil
}

// applyBody returns what is sent to apply a resource: its render, with preconditions and with what
// must be carried over from the resource that exists.
func applyBody(d *desired) *unstructured.Unstructured {
	body := d.Object.DeepCopy()
	if live := d.Existing; live == nil {
		// A cache that lags must not make what exists pass for new.
		body.SetResourceVersion(converge.OnlyCreate)
	} else {
		if d.takeover == adopt || removal.OriginOf(live) == deletion.Adopted {
			annotate(body, keys.AnnotationAdopted, "true")
		}
		body.SetUID(live.GetUID())
		body.SetResourceVersion(live.GetResourceVersion())
		// A provider that loses the external name loses the cloud resource.
		if name := annotation(live, keys.AnnotationExternalName); name != "" && annotation(body, keys.AnnotationExternalName) == "" {
			annotate(body, keys.AnnotationExternalName, name)
		}
	}
	target.Stamp(body, d.Existing)
	return body
}

// inherit makes the composite the controller of a resource that is retained, or that another has let go.
func (w writer) inherit(ctx context.Context, c composite, d *desired) error {
	if annotation(d.Existing, removal.AnnotationRetained) != "" {
		if err := w.retained.TakeBack(ctx, d.Existing); err != nil {
			return err
		}
	}
	live, err := w.setController(ctx, c, d.Existing, c.controllerRef())
	if err == nil {
		d.Existing = live
	}
	return err
}

// childFieldManager is Crossplane's, so that a takeover keeps the ownership of fields. It differs for
// each composite, so the API server itself refuses a second controller for a child.
func childFieldManager(composite lineage.Ref) string {
	return fmt.Sprintf("apiextensions.crossplane.io/composed/%x", sha256.Sum256([]byte(composite.Name+composite.GroupKind().String())))
}

// dropFormerManagers ends the ownership of whoever wrote a child whole: Crossplane's Resources mode,
// or a restore. A field that they share with the composite would stay when it leaves the render.
func (w writer) dropFormerManagers(ctx context.Context, u *unstructured.Unstructured, manager string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := w.liveMetadata(ctx, refTo(u))
		if err != nil || live == nil {
			return err
		}
		kept := slices.DeleteFunc(slices.Clone(live.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager != manager && entry.Subresource == "" && entry.FieldsV1 != nil &&
				bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+keys.LabelComposite+`"`))
		})
		if len(kept) == len(live.ManagedFields) {
			return nil
		}
		current := u.DeepCopy()
		current.SetResourceVersion(live.ResourceVersion)
		_, err = w.patchMetadata(ctx, current, map[string]any{"managedFields": kept})
		return err
	})
}
