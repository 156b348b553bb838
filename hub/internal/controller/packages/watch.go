package packages

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
)

// beyondStatus passes every event but a write of status alone.
var beyondStatus = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld, e.ObjectNew
	return before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID() ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations()) || !maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers()) || len(before.GetOwnerReferences()) != len(after.GetOwnerReferences())
}}

// watchPackages wakes every package when any changes: each may depend on any other, and a pass over a
// settled one makes no request.
func (r *reconciler) watchPackages(shared cache.Cache) error {
	objects := []client.Object{&v1beta1.DeploymentRuntimeConfig{}, &v1beta1.ImageConfig{}, &v1alpha1.ControllerConfig{}}
	for _, kind := range kinds {
		objects = append(objects, typesOf(kind).pkg, typesOf(kind).revision)
	}
	for _, object := range objects {
		if err := r.watch(shared, object, func(*entry, client.Object) bool { return true }, r.noteOrphaning(), beyondStatus); err != nil {
			return err
		}
	}
	return r.watch(shared, &corev1.Secret{}, func(e *entry, secret client.Object) bool {
		data := secret.(*corev1.Secret).Data
		return data[corev1.DockerConfigJsonKey] != nil || data[corev1.DockerConfigKey] != nil ||
			slices.Contains([]string{pkgv1.SecretAuthority, pkgv1.SecretFunctionClient}, secret.GetName()) ||
			strings.HasPrefix(secret.GetName(), e.Name+"-tls-")
	}, predicate.NewPredicateFuncs(func(secret client.Object) bool {
		return secret.GetNamespace() == r.namespace || secret.GetName() == pkgv1.SecretFunctionClient
	}))
}

// noteOrphaning passes every event. The finalizer that marks an orphaning deletion may be gone before
// a pass starts, and the garbage collector leaves no other sign if it does not know of the revisions yet.
func (r *reconciler) noteOrphaning() predicate.Predicate {
	notes := predicate.NewPredicateFuncs(func(object client.Object) bool {
		if object.GetDeletionTimestamp() != nil && orphan.Asked(object) {
			r.orphaning.Store(object.GetUID(), true)
		}
		return true
	})
	notes.DeleteFunc = func(e event.DeleteEvent) bool {
		r.orphaning.Delete(e.Object.GetUID())
		return true
	}
	return notes
}

// watchPackaged starts to watch a kind that packages hold. It and watchWorkload are called on first
// use, so that a hub without packages needs neither the memory nor the rights.
func (r *reconciler) watchPackaged(like *metav1.PartialObjectMetadata) error {
	kind := like.Kind
	return r.watchOnce(kind, like, func(e *entry, object client.Object) bool {
		return e.holds(pkgv1.ObjectReference{Kind: kind, Name: object.GetName()})
	}, beyondStatus)
}

func (r *reconciler) watchWorkload(like client.Object) error {
	return r.watchOnce(fmt.Sprintf("%T", like), like, func(e *entry, object client.Object) bool {
		return object.GetAnnotations()[e.stamp()] != "" || e.ownsThroughRevision(object)
	})
}

func (r *reconciler) watchOnce(id string, like client.Object, concerns func(*entry, client.Object) bool, filters ...predicate.Predicate) error {
	if _, started := r.watched.LoadOrStore(id, true); started {
		return nil
	}
	return r.watch(r.cache, emptyLike(like), concerns, filters...)
}

func (r *reconciler) watch(from cache.Cache, like client.Object, concerns func(*entry, client.Object) bool, filters ...predicate.Predicate) error {
	wake := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (keys []key) {
		all, err := readInventory(ctx, r.client, client.UnsafeDisableDeepCopy)
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot tell which packages a change concerns")
		}
		for _, e := range all {
			if concerns(e, object) {
				keys = append(keys, e.key)
			}
		}
		return keys
	})
	return r.controller.Watch(source.TypedKind(from, like, wake, filters...))
}

// trim keeps of a packaged object only what a pass compares.
func trim(object any) (any, error) {
	if packaged, ok := object.(*metav1.PartialObjectMetadata); ok {
		packaged.Annotations, packaged.Labels, packaged.ManagedFields = nil, nil, nil
	}
	return object, nil
}
