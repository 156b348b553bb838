package composite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
)

// ownManager is the field manager of everything but the applies of children.
const ownManager = "axle-composite"

// errStale says that the cache is behind. Like any conflict, it is retried and not reported.
var errStale error = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("the cache is behind"))

// liveMetadata asks the API server. It returns nil for a resource or a kind that does not exist.
func (c *controller) liveMetadata(ctx context.Context, ref lineage.Ref) (*metav1.PartialObjectMetadata, error) {
	m := changes.Metadata(ref.GroupVersionKind)
	err := c.h.Reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, m)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return m, nil
}

// patchMetadata changes fields of a resource's metadata, unless it has changed since it was read.
func (c *controller) patchMetadata(ctx context.Context, u *unstructured.Unstructured, fields map[string]any) (*unstructured.Unstructured, error) {
	if fields["resourceVersion"] == nil {
		fields["resourceVersion"] = u.GetResourceVersion()
	}
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err != nil {
		return nil, err
	}
	item, err := c.h.Store.Patch(ctx, u.GroupVersionKind(), client.ObjectKeyFromObject(u), types.MergePatchType, patch, ownManager)
	if apierrors.IsNotFound(err) {
		return nil, errStale
	} else if err != nil {
		return nil, err
	}
	return item.Unstructured(), nil
}
