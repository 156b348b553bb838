package backup

import (
	"context"
	"fmt"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// createAtHubOnlyVersion is create for a resource that its schema has refused. A claim or a composite may
// have been running since before the rule, and is written as the hub would write it. For any other
// kind the refusal stands.
func createAtHubOnlyVersion(ctx context.Context, hub client.Client, saved *unstructured.Unstructured, refusal error) (created bool, _ error) {
	kind := saved.GroupVersionKind()
	mapping, err := hub.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return false, refusal
	}
	if added, err := ensureHubOnlyVersion(ctx, hub, mapping.Resource.GroupResource().String()); err != nil {
		return false, fmt.Errorf("%w; add the version %s to its CRD: %w", refusal, xcrd.HubOnlyVersion, err)
	} else if !added {
		return false, refusal
	}
	outdated := saved.DeepCopy()
	outdated.SetAPIVersion(kind.Group + "/" + xcrd.HubOnlyVersion)
	_ = wait.PollUntilContextTimeout(ctx, servedInterval, servedTimeout, true, func(context.Context) (bool, error) {
		created, err = create(ctx, hub, outdated)
		return !meta.IsNoMatchError(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeUnexpectedServerResponse), nil
	})
	return created, err
}

// ensureHubOnlyVersion reports whether the CRD is a claim's or a composite's, and now has xcrd.HubOnlyVersion.
func ensureHubOnlyVersion(ctx context.Context, hub client.Client, name string) (has bool, err error) {
	err = retry.RetryOnConflict(conflictBackoff, func() error {
		u, crd := &unstructured.Unstructured{}, &extv1.CustomResourceDefinition{}
		u.SetGroupVersionKind(crdKind)
		err := hub.Get(ctx, client.ObjectKey{Name: name}, u)
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, crd)
		}
		categories := crd.Spec.Names.Categories
		if err != nil || !slices.Contains(categories, xcrd.CategoryClaim) && !slices.Contains(categories, xcrd.CategoryComposite) {
			return client.IgnoreNotFound(err)
		}
		if has = xcrd.HasHubOnly(crd); has {
			return nil
		}
		if has = xcrd.AddHubOnly(crd); !has {
			return nil
		}
		if u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(crd); err != nil {
			return err
		}
		return hub.Update(ctx, u, client.FieldOwner(fieldManager))
	})
	return has, err
}
