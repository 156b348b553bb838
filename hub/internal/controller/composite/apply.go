package composite

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const parallelApplies = 5

// applyAll applies the resources. Each gets the API server's reply as its Existing, or its error.
func (w writer) applyAll(ctx context.Context, c composite, resources []*desired) {
	var applies errgroup.Group
	applies.SetLimit(parallelApplies)
	for _, d := range resources {
		applies.Go(func() error {
			if err := w.apply(ctx, c, d); err != nil {
				d.err = fmt.Errorf("resource %s: apply %s: %w", d.Name, refTo(d.Object), err)
			}
			return nil
		})
	}
	_ = applies.Wait() // Each resource keeps its own error.
}

func (w writer) apply(ctx context.Context, c composite, d *desired) error {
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
	item, err := w.store.Apply(ctx, body, manager)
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
		_, err = w.patchMetadata(ctx, u, map[string]any{"resourceVersion": live.ResourceVersion, "managedFields": kept})
		return err
	})
}
