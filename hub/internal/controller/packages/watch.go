package packages

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// cacheTimeout bounds a cache's first list, which never ends if the hub lacks the right.
const cacheTimeout = time.Minute

// ignoreStatus passes every event but a write of status alone.
var ignoreStatus = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld, e.ObjectNew
	return before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID() ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations()) || !maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers()) || len(before.GetOwnerReferences()) != len(after.GetOwnerReferences())
}}

// A watcher queues the packages that a change concerns.
type watcher struct {
	controller controller.TypedController[key]
	packages   client.Reader
}

// watchPackages queues every package when any package or config changes. Each package may depend on any
// other, and the reconcile of a settled one makes no request.
func (w watcher) watchPackages(shared cache.Cache, namespace string, orphaned *sync.Map) error {
	objects := []client.Object{&v1beta1.DeploymentRuntimeConfig{}, &v1beta1.ImageConfig{}, &v1alpha1.ControllerConfig{}}
	for _, kind := range kinds {
		objects = append(objects, typesOf(kind).pkg, typesOf(kind).revision)
	}
	for _, object := range objects {
		if err := w.watch(shared, object, func(*packageState, client.Object) bool { return true }, recordOrphaned(orphaned), ignoreStatus); err != nil {
			return err
		}
	}
	return w.watch(shared, &corev1.Secret{}, func(p *packageState, secret client.Object) bool {
		data := secret.(*corev1.Secret).Data
		isPublicKey := func(value []byte) bool { return bytes.Contains(value, []byte("PUBLIC KEY-----")) }
		return data[corev1.DockerConfigJsonKey] != nil || data[corev1.DockerConfigKey] != nil ||
			slices.ContainsFunc(slices.Collect(maps.Values(data)), isPublicKey) ||
			slices.Contains([]string{pkgv1.SecretAuthority, pkgv1.SecretFunctionClient}, secret.GetName()) ||
			strings.HasPrefix(secret.GetName(), p.Name+"-tls-")
	}, predicate.NewPredicateFuncs(func(secret client.Object) bool {
		return secret.GetNamespace() == namespace || secret.GetName() == pkgv1.SecretFunctionClient
	}))
}

func (w watcher) watch(from cache.Cache, like client.Object, concerns func(*packageState, client.Object) bool, filters ...predicate.Predicate) error {
	enqueue := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (concerned []key) {
		all, err := readInventory(ctx, w.packages, client.UnsafeDisableDeepCopy)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot tell which packages a change concerns")
		}
		for _, p := range all {
			if concerns(p, object) {
				concerned = append(concerned, p.key)
			}
		}
		return concerned
	})
	return w.controller.Watch(source.TypedKind(from, like, enqueue, filters...))
}

// recordOrphaned passes every event, and keeps the UIDs of what is being deleted with --cascade=orphan. The
// finalizer that shows such a deletion may be gone before a reconcile starts, and the garbage collector
// leaves no other sign if it does not know of the revisions yet.
func recordOrphaned(uids *sync.Map) predicate.Predicate {
	record := predicate.NewPredicateFuncs(func(object client.Object) bool {
		if object.GetDeletionTimestamp() != nil && orphan.Requested(object) {
			uids.Store(object.GetUID(), true)
		}
		return true
	})
	record.DeleteFunc = func(e event.DeleteEvent) bool {
		uids.Delete(e.Object.GetUID())
		return true
	}
	return record
}

// An installedCache holds what packages install: the metadata of their objects, and the Deployments,
// Services, accounts and roles that run them. It watches a kind from its first read on, so that a hub
// without packages needs neither the memory nor the rights.
type installedCache struct {
	writer
	informers cache.Cache
	namespace string
	watcher   watcher
	watched   sync.Map
}

// getObject returns one of a package's objects, as cachedAs says. With NotFound, that has only a kind and a name.
func (c *installedCache) getObject(ctx context.Context, ref pkgv1.ObjectReference) (client.Object, error) {
	object := cachedAs(ref)
	err := c.watchOnce(ref.Kind, object, func(p *packageState, changed client.Object) bool {
		return p.holds(pkgv1.ObjectReference{Kind: ref.Kind, Name: changed.GetName()})
	}, ignoreStatus)
	if err != nil {
		return object, err
	}
	return object, c.get(ctx, object)
}

// getWorkload fills one of the objects that run a package.
func (c *installedCache) getWorkload(ctx context.Context, object client.Object) error {
	if err := c.watchWorkload(object); err != nil {
		return err
	}
	return c.get(ctx, object)
}

// deployments lists those that a package's revisions own. It starts no watch for a Configuration, which has none.
func (c *installedCache) deployments(ctx context.Context, p *packageState) ([]appsv1.Deployment, error) {
	if p.pkg.GetRuntime() == nil {
		return nil, nil
	}
	if err := c.watchWorkload(&appsv1.Deployment{}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	var list appsv1.DeploymentList
	if err := c.informers.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list the Deployments in %s: %w", c.namespace, err)
	}
	return slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool { return !p.ownsThroughRevision(&d) }), nil
}

func (c *installedCache) get(ctx context.Context, object client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	return c.informers.Get(ctx, client.ObjectKeyFromObject(object), object)
}

func (c *installedCache) watchWorkload(like client.Object) error {
	return c.watchOnce(fmt.Sprintf("%T", like), like, func(p *packageState, changed client.Object) bool {
		return changed.GetAnnotations()[p.appliedAnnotation()] != "" || p.ownsThroughRevision(changed)
	})
}

func (c *installedCache) watchOnce(kind string, like client.Object, concerns func(*packageState, client.Object) bool, filters ...predicate.Predicate) error {
	if _, started := c.watched.LoadOrStore(kind, true); started {
		return nil
	}
	return c.watcher.watch(c.informers, emptyLike(like), concerns, filters...)
}

// cachedAs returns the form in which an object is cached: its metadata, but a webhook configuration whole.
func cachedAs(ref pkgv1.ObjectReference) client.Object {
	metadata := metadataOf(ref)
	if !isWebhook(ref) {
		return metadata
	}
	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(metadata.GroupVersionKind())
	whole.SetName(ref.Name)
	return whole
}

func metadataOf(ref pkgv1.ObjectReference) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: ref.Name}}
	object.SetGroupVersionKind(xpkg.KindOf(ref).WithVersion("v1"))
	return object
}

// trimMetadata keeps of a packaged object only what a reconcile compares.
func trimMetadata(object any) (any, error) {
	if packaged, ok := object.(*metav1.PartialObjectMetadata); ok {
		packaged.Annotations, packaged.Labels, packaged.ManagedFields = nil, nil, nil
	}
	return object, nil
}
