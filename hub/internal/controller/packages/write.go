package packages

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	catchUpTimeout  = 2 * time.Second
	catchUpInterval = 5 * time.Millisecond
)

// A writer follows each write with a short wait until its cache shows it, so that the next reconcile
// repeats neither the write nor a download.
type writer struct {
	client client.Client
	cache  client.Reader
}

func (w writer) create(ctx context.Context, kind string, object client.Object) error {
	if err := w.client.Create(ctx, object); err != nil {
		return fmt.Errorf("create %s %s: %w", kind, toolscache.MetaObjectToName(object), err)
	}
	return w.awaitCache(ctx, object)
}

// patch writes what change does to an object, if it does anything.
func (w writer) patch(ctx context.Context, object client.Object, change func()) error {
	return w.patchWith(ctx, object, change, func(patch client.Patch) error { return w.client.Patch(ctx, object, patch) })
}

func (w writer) patchStatus(ctx context.Context, object client.Object, change func()) error {
	return w.patchWith(ctx, object, change, func(patch client.Patch) error { return w.client.Status().Patch(ctx, object, patch) })
}

func (w writer) patchWith(ctx context.Context, object client.Object, change func(), send func(client.Patch) error) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	if err := send(client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		// The rest of the reconcile must not act on a change that was not made.
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(before).Elem())
		return fmt.Errorf("update %s: %w", object.GetName(), err)
	}
	return w.awaitCache(ctx, object)
}

func (w writer) removeFinalizer(ctx context.Context, object client.Object, finalizer string) error {
	return client.IgnoreNotFound(w.patch(ctx, object, func() { controllerutil.RemoveFinalizer(object, finalizer) }))
}

// awaitCache waits until the cache has the written version, or has dropped an object whose last finalizer went.
func (w writer) awaitCache(ctx context.Context, written client.Object) error {
	deleting := written.GetDeletionTimestamp() != nil
	return w.await(ctx, written, func(cached client.Object, found bool) bool {
		if !found {
			return deleting
		}
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written.GetResourceVersion())
		return err != nil || order >= 0 && (!deleting || len(written.GetFinalizers()) > 0)
	})
}

// await polls the cache until done. A timeout is no error, since a stale cache costs a repeated write at worst.
func (w writer) await(ctx context.Context, object client.Object, done func(cached client.Object, found bool) bool) error {
	err := wait.PollUntilContextTimeout(ctx, catchUpInterval, catchUpTimeout, true, func(ctx context.Context) (bool, error) {
		cached := emptyLike(object)
		err := w.cache.Get(ctx, client.ObjectKeyFromObject(object), cached)
		return (err == nil || apierrors.IsNotFound(err)) && done(cached, err == nil), nil
	})
	if wait.Interrupted(err) {
		return ctx.Err()
	}
	return err
}

// emptyLike returns an object with only the type and the name of the given one.
func emptyLike(object client.Object) client.Object {
	empty := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	empty.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	empty.SetNamespace(object.GetNamespace())
	empty.SetName(object.GetName())
	return empty
}

func setAnnotation(object metav1.Object, name, value string) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{name: value}))
}
