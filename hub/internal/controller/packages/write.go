package packages

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// cacheTimeout bounds a cache's first list, which never ends if the hub lacks the right.
	cacheTimeout = time.Minute
	// A write is followed by a short wait for the cache, so that the next pass does not repeat it, or a download.
	catchUpTimeout  = 2 * time.Second
	catchUpInterval = 5 * time.Millisecond
)

// patch writes what change does to a package, a revision or a Secret, if it does anything.
func (r *reconciler) patch(ctx context.Context, object client.Object, change func()) error {
	return patchThrough(ctx, r.client, r.client, object, change)
}

func patchThrough(ctx context.Context, writer client.Writer, cache client.Reader, object client.Object, change func()) error {
	return write(ctx, cache, object, change, func(patch client.Patch) error { return writer.Patch(ctx, object, patch) })
}

func (r *reconciler) patchStatus(ctx context.Context, object client.Object, change func()) error {
	return write(ctx, r.client, object, change, func(patch client.Patch) error { return r.client.Status().Patch(ctx, object, patch) })
}

func write(ctx context.Context, cache client.Reader, object client.Object, change func(), send func(client.Patch) error) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	if err := send(client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		// The rest of the pass must not act on a change that was not made.
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(before).Elem())
		return fmt.Errorf("update %s: %w", object.GetName(), err)
	}
	return awaitCache(ctx, cache, object)
}

func (r *reconciler) release(ctx context.Context, object client.Object, finalizer string) error {
	return client.IgnoreNotFound(r.patch(ctx, object, func() { controllerutil.RemoveFinalizer(object, finalizer) }))
}

func awaitCache(ctx context.Context, cache client.Reader, written client.Object) error {
	released := written.GetDeletionTimestamp() != nil
	return await(ctx, cache, written, func(cached client.Object, found bool) bool {
		if !found {
			return released
		}
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written.GetResourceVersion())
		return err != nil || order >= 0 && (!released || len(written.GetFinalizers()) > 0)
	})
}

func awaitGone(ctx context.Context, cache client.Reader, deleted client.Object) error {
	return await(ctx, cache, deleted, func(cached client.Object, found bool) bool { return !found || cached.GetUID() != deleted.GetUID() })
}

// await gives up quietly. A stale cache costs a repeated write at worst.
func await(ctx context.Context, cache client.Reader, object client.Object, done func(cached client.Object, found bool) bool) error {
	err := wait.PollUntilContextTimeout(ctx, catchUpInterval, catchUpTimeout, true, func(ctx context.Context) (bool, error) {
		cached := emptyLike(object)
		err := cache.Get(ctx, client.ObjectKeyFromObject(object), cached)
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

// read fills an object from this controller's own cache.
func (r *reconciler) read(ctx context.Context, object client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	return r.cache.Get(ctx, client.ObjectKeyFromObject(object), object)
}

func (r *reconciler) readWorkload(ctx context.Context, object client.Object) error {
	if err := r.watchWorkload(object); err != nil {
		return err
	}
	return r.read(ctx, object)
}

func setAnnotation(object metav1.Object, name, value string) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[name] = value
	object.SetAnnotations(annotations)
}
