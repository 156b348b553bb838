package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
)

// finalizer is only on a Source whose deletionPolicy is Delete.
const finalizer = "fleet.axle.dev/prune"

// A sourceWriter makes every write to one Source itself. Each fails if someone else has changed the Source.
type sourceWriter struct {
	client client.Client
	// replaced are versions of the Source that this hub has written over, and its cache may still show.
	replaced []string
	pacer    pace.Pacer
	// inventory is what inventoryText was decoded from or encoded to.
	inventory     inventory
	inventoryText string
}

// isOutdated reports whether the cache has yet to show this hub's last write.
func (w *sourceWriter) isOutdated(src *fleet.Source) bool {
	if slices.Contains(w.replaced, src.ResourceVersion) {
		return true
	}
	w.replaced = nil
	return false
}

// updateFinalizer adds or removes the finalizer, as the deletionPolicy says.
func (w *sourceWriter) updateFinalizer(ctx context.Context, src *fleet.Source) error {
	switch wanted, has := src.Spec.DeletionPolicy == fleet.SourceDelete, controllerutil.ContainsFinalizer(src, finalizer); {
	case has && !wanted:
		return w.removeFinalizer(ctx, src)
	case wanted && !has && src.DeletionTimestamp == nil:
		return w.patch(ctx, src, func() { controllerutil.AddFinalizer(src, finalizer) })
	}
	return nil
}

func (w *sourceWriter) removeFinalizer(ctx context.Context, src *fleet.Source) error {
	return client.IgnoreNotFound(w.patch(ctx, src, func() { controllerutil.RemoveFinalizer(src, finalizer) }))
}

// loadInventory returns the stored inventory, which must not be changed.
func (w *sourceWriter) loadInventory(src *fleet.Source) (inventory, error) {
	if text := src.Annotations[annotationInventory]; text != w.inventoryText {
		stored, err := decodeInventory(text)
		if err != nil {
			return nil, err
		}
		w.inventory, w.inventoryText = stored, text
	}
	return w.inventory, nil
}

// saveInventory stores next if it has changed. Unless the Source's confirmation is for the present
// revision, the same write removes it.
func (w *sourceWriter) saveInventory(ctx context.Context, src *fleet.Source, next inventory, confirmed bool) (err error) {
	text := w.inventoryText
	if !maps.Equal(next, w.inventory) {
		if text, err = next.encode(); err != nil {
			return err
		}
	}
	_, hasConfirmation := src.Annotations[fleet.AnnotationConfirmed]
	if outdated := hasConfirmation && !confirmed; outdated || text != w.inventoryText {
		err := w.patch(ctx, src, func() {
			metav1.SetMetaDataAnnotation(&src.ObjectMeta, annotationInventory, text)
			if outdated {
				delete(src.Annotations, fleet.AnnotationConfirmed)
			}
		})
		if err != nil {
			return fmt.Errorf("record the inventory: %w", err)
		}
	}
	w.inventory, w.inventoryText = maps.Clone(next), text
	return nil
}

// patch writes what change does to the Source's metadata.
func (w *sourceWriter) patch(ctx context.Context, src *fleet.Source, change func()) error {
	before := src.DeepCopy()
	change()
	return w.write(src, func() error {
		return w.client.Patch(ctx, src, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

func (w *sourceWriter) updateStatus(ctx context.Context, src *fleet.Source, next fleet.SourceStatus) error {
	src.Status = next
	w.pacer.Wrote(time.Now(), pace.Rate{Interval: settleTime})
	return w.write(src, func() error { return w.client.Status().Update(ctx, src) })
}

func (w *sourceWriter) write(src *fleet.Source, request func() error) error {
	version := src.ResourceVersion
	err := request()
	if err == nil && version != src.ResourceVersion {
		w.replaced = append(w.replaced, version)
	}
	return err
}
