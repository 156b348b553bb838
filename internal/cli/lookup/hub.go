// Package lookup reads claims and what belongs to them from a hub's API, for the command line.
package lookup

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// Client is a hub's API. Its client has no cache, and its scheme has Axle's kinds.
type Client struct {
	client.WithWatch

	// The rest serves a person who has rights in some namespaces only. Each may be left empty.

	// Discovery finds the kinds of claims where XRDs may not be listed.
	Discovery discovery.ServerResourcesInterface
	// DefaultNamespace is the namespace to look in where all of them may not be listed.
	DefaultNamespace string
	// Warn is told when an answer is less than what was asked for.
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

// ListAll returns what Each visits.
func (h Client) ListAll(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) (all []*unstructured.Unstructured, err error) {
	err = h.ForEach(ctx, kind, func(u *unstructured.Unstructured) error {
		all = append(all, u)
		return nil
	}, options...)
	return all, err
}

func isNotFoundOrNotServed(err error) bool {
	return err != nil && (client.IgnoreNotFound(err) == nil || meta.IsNoMatchError(err))
}

// Text returns the string at the path, or "".
func Text(u *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(u.Object, path...)
	return value
}
