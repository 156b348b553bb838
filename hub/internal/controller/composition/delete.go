package composition

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

// servedKind returns the kind of a revision's composites. The version that the revision names may not be served.
func servedKind(ctx context.Context, cached client.Reader, r *v1.CompositionRevision) (schema.GroupVersionKind, error) {
	named := r.Spec.CompositeTypeRef.GroupVersionKind()
	var xrds v1.CompositeResourceDefinitionList
	if err := cached.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return named, fmt.Errorf("list XRDs: %w", err)
	}
	for i := range xrds.Items {
		if kind := xrds.Items[i].ServedCompositeGVK(); kind.GroupKind() == named.GroupKind() {
			return kind, nil
		}
	}
	return named, nil
}
