package hubclient

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

const pageSize = 500

// Client talks to a hub's API server. It has no cache, and its scheme has Axle's kinds.
type Client struct {
	client.WithWatch

	// The remaining fields are optional. They serve a user who has rights in some namespaces only.

	// Discovery finds the kinds of claims where XRDs may not be listed.
	Discovery discovery.ServerResourcesInterface
	// DefaultNamespace is where claims are listed if the user may not list them in all namespaces.
	DefaultNamespace string
	// Warn is called when a result is incomplete because of the user's rights.
	Warn func(message string)
}

// Warnf formats a message for Warn.
func (h Client) Warnf(format string, args ...any) {
	if h.Warn != nil {
		h.Warn(fmt.Sprintf(format, args...))
	}
}

// Read returns a resource, or nil if there is none.
func (h Client) Read(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	switch err := h.Get(ctx, key, u); {
	case err == nil:
		return u, nil
	case isNotFoundOrNotServed(err):
		return nil, nil
	default:
		return nil, fmt.Errorf("get %s %s: %w", kind.Kind, key.Name, err)
	}
}

// ForEach visits the resources of a kind, a page at a time. A kind that is not served has none.
func (h Client) ForEach(ctx context.Context, kind schema.GroupVersionKind, visit func(*unstructured.Unstructured) error, options ...client.ListOption) error {
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := h.List(ctx, page, (&client.ListOptions{Limit: pageSize, Continue: next}).ApplyOptions(options)); isNotFoundOrNotServed(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("list %s: %w", kind.Kind, err)
		}
		for i := range page.Items {
			if err := visit(&page.Items[i]); err != nil {
				return err
			}
		}
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// ListAll returns the resources that ForEach would visit.
func (h Client) ListAll(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) (all []*unstructured.Unstructured, err error) {
	err = h.ForEach(ctx, kind, func(u *unstructured.Unstructured) error {
		all = append(all, u)
		return nil
	}, options...)
	return all, err
}

func isNotFoundOrNotServed(err error) bool {
	return apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
}

// Environments returns all of the hub's Environments.
func (h Client) Environments(ctx context.Context) (fleetv1.Environments, error) {
	var list fleetv1.EnvironmentList
	if err := h.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list Environments: %w", err)
	}
	return list.Items, nil
}

// Edit reads a cluster-scoped resource, changes it and patches it. After a conflict it starts again.
func Edit[T any, P interface {
	*T
	client.Object
}](ctx context.Context, h Client, name string, change func(P) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object := P(new(T))
		if err := h.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
			return err
		}
		before, _ := object.DeepCopyObject().(client.Object)
		if err := change(object); err != nil {
			return err
		}
		return h.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}
