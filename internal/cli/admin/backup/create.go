package backup

import (
	"context"
	"fmt"
	"slices"
	"time"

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

const fieldManager = xcrd.RestoreManager

// conflictBackoff outlasts the first writes that a running hub makes to a new resource.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// create makes the resource unless it exists, and gives its fields back to their managers. If the
// restore kept them, a later server-side apply could neither change nor remove them.
func create(ctx context.Context, hub client.Client, saved *unstructured.Unstructured) (created bool, _ error) {
	live := saved.DeepCopy()
	live.SetManagedFields(nil)
	live.SetDeletionTimestamp(nil)
	err := hub.Create(ctx, live, client.FieldOwner(fieldManager))
	if client.IgnoreAlreadyExists(err) != nil {
		return false, err
	}
	created, current := !apierrors.IsAlreadyExists(err), err == nil
	err = retry.RetryOnConflict(conflictBackoff, func() error {
		if !current {
			if err := hub.Get(ctx, client.ObjectKeyFromObject(saved), live); err != nil {
				return err
			}
		}
		current = false
		managers, changed := restoreManagers(live.GetManagedFields(), saved.GetManagedFields())
		if !changed {
			return nil
		}
		before := live.DeepCopy()
		live.SetManagedFields(managers)
		return hub.Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(fieldManager))
	})
	if client.IgnoreNotFound(err) != nil {
		return created, fmt.Errorf("restore its field managers: %w", err)
	}
	return created, nil
}

// restoreManagers replaces the restore's entry with the saved ones, except for managers that have written since.
func restoreManagers(live, saved []metav1.ManagedFieldsEntry) (managers []metav1.ManagedFieldsEntry, changed bool) {
	managers = slices.DeleteFunc(slices.Clone(live), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fieldManager })
	if len(managers) == len(live) || len(saved) == 0 {
		return live, false
	}
	since := len(managers)
	for _, old := range saved {
		if !slices.ContainsFunc(managers[:since], func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == old.Manager && e.Operation == old.Operation && e.Subresource == old.Subresource
		}) {
			managers = append(managers, old)
		}
	}
	return managers, true
}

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
		u, crd := stub(crdKind, "", ""), &extv1.CustomResourceDefinition{}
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
