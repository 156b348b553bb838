package removal

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// DataOf says whether a resource on the hub holds data, by its own fields or, for an Object, by its manifest.
func DataOf(u *unstructured.Unstructured) deletion.Data {
	if u.GroupVersionKind().GroupKind() != objectv1.ObjectKind.GroupKind() {
		return deletion.DataIn(u, "")
	}
	manifest := field.Map(u.Object, "spec", "forProvider", "manifest")
	return deletion.DataIn(&unstructured.Unstructured{Object: manifest}, u.GetAnnotations()[keys.AnnotationHoldsData])
}

// DataBelow returns the resources below a composite that hold data, or may.
func (c *Causes) DataBelow(ctx context.Context, composite *unstructured.Unstructured) (found []*unstructured.Unstructured, _ error) {
	read := func(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		item, err := c.store.Get(ctx, kind, key)
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return item.Unstructured(), nil
	}
	err := descendants.Walk(ctx, read, composite, func(_ schema.GroupVersionKind, _ types.NamespacedName, u *unstructured.Unstructured) {
		if u == nil {
			return
		}
		_, nested, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "resourceRefs")
		if data := DataOf(u); data.What != "" || data.Unknown && !nested {
			found = append(found, u)
		}
	})
	return found, err
}
