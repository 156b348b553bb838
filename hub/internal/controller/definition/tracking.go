package definition

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// untrack takes the tracking keys of Argo CD and Flux off every CRD that was made for an XRD. That
// includes those which no edit reaches: of a refused or deleted XRD, or of a claim no longer offered.
func (r *reconciler) untrack(ctx context.Context, name string) error {
	all := &metav1.PartialObjectMetadataList{}
	all.SetGroupVersionKind(crdKind.GroupVersion().WithKind(crdKind.Kind + "List"))
	if err := r.h.Client.List(ctx, all, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list CRDs: %w", err)
	}
	for i := range all.Items {
		if all.Items[i].Annotations[annotationDefinition] != name {
			continue
		}
		r.waiting.Add(name, all.Items[i].Name)
		crd := all.Items[i].DeepCopy()
		crd.SetGroupVersionKind(crdKind)
		if before := crd.DeepCopy(); xcrd.Untrack(&crd.ObjectMeta) {
			if err := r.h.Client.Patch(ctx, crd, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("remove tracking labels from CRD %s: %w", crd.Name, err)
			}
		}
	}
	return nil
}
