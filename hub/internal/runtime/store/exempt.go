package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A version that has just been added to a CRD is asked for this often, and this long.
const (
	newVersionRetry = 50 * time.Millisecond
	newVersionWait  = 3 * time.Second
)

// Exempt frees the hub's own writes to a kind from the rules of its schema, until ctx ends. Those writes only
// copy or keep values that the API server once accepted from a person, perhaps under an earlier schema. So a
// write that the schema refuses is sent again to xcrd.HubOnlyVersion, which has no rules, and which serve must
// add to the CRD. Apply is never exempt, as it writes what a Source or a Composition says.
func (w *writer) Exempt(ctx context.Context, kind schema.GroupKind, serve func(context.Context) error) {
	w.exempt.Store(kind, &serve)
	context.AfterFunc(ctx, func() { w.exempt.CompareAndDelete(kind, &serve) })
}

type validatedKey struct{}

// Validated returns a context in which a write is not exempt from the schema's rules for these fields, such as
// "status.url", nor from those for their whole spec or status. It is for values that nobody has checked yet.
func Validated(ctx context.Context, fields []string) context.Context {
	return context.WithValue(ctx, validatedKey{}, fields)
}

// sendExemptable is send for a write that may be exempt.
func (w *writer) sendExemptable(ctx context.Context, request func() *rest.Request, u *unstructured.Unstructured, manager string) (*Item, error) {
	item, err := w.send(ctx, request(), u, manager)
	if err == nil {
		return item, nil
	}
	return w.retryIfExempt(ctx, err, u.GroupVersionKind(), u, func() *rest.Request {
		again := u.DeepCopy()
		again.SetAPIVersion(u.GroupVersionKind().Group + "/" + xcrd.HubOnlyVersion)
		body, _ := json.Marshal(again.Object) // It has been encoded once.
		return request().Body(body)
	})
}

// retryIfExempt sends a failed write again if it is exempt, and otherwise returns its error.
func (w *writer) retryIfExempt(ctx context.Context, refusal error, gvk schema.GroupVersionKind, subject metav1.Object, request func() *rest.Request) (*Item, error) {
	known, _ := w.exempt.Load(gvk.GroupKind())
	serve, _ := known.(*func(context.Context) error)
	validated, _ := ctx.Value(validatedKey{}).([]string)
	if serve == nil || !xcrd.Excusable(refusal, validated) {
		return nil, refusal
	}
	item, err := w.writeHubOnly(ctx, request(), gvk, subject)
	if apierrors.IsNotFound(err) {
		if err := (*serve)(ctx); err != nil {
			return nil, fmt.Errorf("the XRD no longer allows this state, and the hub can make no exception, as %s: %w", err.Error(), refusal)
		}
		_ = wait.PollUntilContextTimeout(ctx, newVersionRetry, newVersionWait, false, func(context.Context) (bool, error) {
			item, err = w.writeHubOnly(ctx, request(), gvk, subject)
			return !apierrors.IsNotFound(err), nil
		})
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, refusal // The caller must not take the resource for gone.
	case apierrors.IsInvalid(err):
		return nil, fmt.Errorf("the XRD can no longer hold this state, so change the XRD back, or the claim: %w", err)
	}
	return item, err
}

// writeHubOnly is write for xcrd.HubOnlyVersion. It returns the resource at the version of gvk.
func (w *writer) writeHubOnly(ctx context.Context, r *rest.Request, gvk schema.GroupVersionKind, subject metav1.Object) (*Item, error) {
	own, err := w.caches.mapping(gvk)
	if err != nil {
		return nil, err
	}
	m := *own
	m.Resource.Version = xcrd.HubOnlyVersion
	item, err := w.doMapped(ctx, r.Param("fieldManager", xcrd.HubOnlyManager), &m, subject)
	if err != nil {
		return nil, err
	}
	reply := item.Unstructured()
	reply.SetGroupVersionKind(gvk)
	if item, err = newItem(reply); err == nil {
		w.record(gvk, item, isFinalized(item))
	}
	return item, err
}
