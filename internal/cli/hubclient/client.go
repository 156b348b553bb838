// Package hubclient reads claims, composites and Environments from a hub's API server, for commands.
// Start at Client.
//
// A tenant has rights in some namespaces only, and may not read XRDs, composites or Environments. The
// Client then finds the kinds of claims by discovery, and Claim.Report gives what the hub has copied
// into the claim's status.
package hubclient

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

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

const (
	// After each run, OnChange pauses pauseFactor times as long as the run took, so that one terminal
	// puts little load on a large and busy hub.
	pauseFactor = 4
	minPause    = 250 * time.Millisecond
)

// A watchTarget is a list that was read, and the options that watch it from there on.
type watchTarget struct {
	list    client.ObjectList
	options *client.ListOptions
}

// OnChange calls run, and again whenever something that it listed has changed, until ctx ends or
// run fails. It watches in between, and does not poll. Run must list from one goroutine.
func (h Client) OnChange(ctx context.Context, run func(Client) error) error {
	for {
		var read []watchTarget
		recording := h
		recording.WithWatch = interceptor.NewClient(h.WithWatch, interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				asked := (&client.ListOptions{}).ApplyOptions(options)
				err := c.List(ctx, list, options...)
				if err == nil && asked.Continue == "" {
					read = append(read, watchTarget{list, &client.ListOptions{
						Namespace: asked.Namespace, LabelSelector: asked.LabelSelector,
						Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()},
					}})
				}
				return err
			},
		})
		started := time.Now()
		if err := run(recording); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(minPause, pauseFactor*time.Since(started))):
		}
		if err := h.awaitChange(ctx, read); err != nil {
			return err
		}
	}
}

// awaitChange returns at the first event. A watch that ends counts as one, since it may have missed some.
func (h Client) awaitChange(ctx context.Context, read []watchTarget) error {
	watching, changed := context.WithCancel(ctx)
	defer changed()
	for _, l := range read {
		w, err := h.Watch(watching, l.list, l.options)
		if watching.Err() != nil || isNotFoundOrNotServed(err) {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("watch the hub: %w", err)
		}
		go func() {
			defer w.Stop()
			<-w.ResultChan()
			changed()
		}()
	}
	<-watching.Done()
	return ctx.Err()
}
