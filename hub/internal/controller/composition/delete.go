package composition

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/revisions"
)

// deleteRevisions removes a deleted Composition's revisions, except those that a composite still refers to.
func (r *reconciler) deleteRevisions(ctx context.Context, name string) error {
	if _, seen := r.deleted.Load(name); !seen {
		return nil
	}
	existing, err := revisions.List(ctx, r.h.Client, name, nil)
	if err != nil {
		return err
	}
	used, err := r.revisionsInUse(ctx, revisions.Newest(existing))
	if err != nil {
		return err
	}
	for i := range existing {
		if old := &existing[i]; !used[old.Name] {
			if err := r.h.Client.Delete(ctx, old, client.Preconditions{UID: &old.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete CompositionRevision %s: %w", old.Name, err)
			}
		}
	}
	r.deleted.Delete(name)
	return nil
}

// revisionsInUse names the revisions of all composites of the kind that newest, which may be nil, is for.
func (r *reconciler) revisionsInUse(ctx context.Context, newest *v1.CompositionRevision) (map[string]bool, error) {
	if newest == nil {
		return nil, nil
	}
	var xrds v1.CompositeResourceDefinitionList
	if err := r.h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list XRDs: %w", err)
	}
	composites, err := r.h.Store.List(ctx, servedKind(newest.Spec.CompositeTypeRef.GroupVersionKind(), xrds.Items))
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	used := map[string]bool{}
	for _, item := range composites {
		used[field.Text(item.Unstructured().Object, "spec", "compositionRevisionRef", "name")] = true
	}
	return used, nil
}

// servedKind returns a kind of composite at the version that is served. A revision may name another.
func servedKind(named schema.GroupVersionKind, xrds []v1.CompositeResourceDefinition) schema.GroupVersionKind {
	for i := range xrds {
		if kind := xrds[i].ServedCompositeGVK(); kind.GroupKind() == named.GroupKind() {
			return kind
		}
	}
	return named
}
