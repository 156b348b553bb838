// Package changes follows a fixed kind in the manager's cache for as long as a context lasts.
// controller-runtime's source.Kind never removes its handler, so each deleted XRD's controllers would leak.
package changes

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow calls changed for each creation (before is nil), update and deletion (after is nil) from
// now until ctx ends. What exists already is not reported. The objects belong to the cache.
func Follow[T client.Object](ctx context.Context, c cache.Informers, kind T, changed func(before, after T)) error {
	informer, err := c.GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	report := func(before, after any) {
		b, _ := before.(T)
		a, _ := after.(T)
		changed(b, a)
	}
	handle, err := informer.AddEventHandlerWithOptions(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(after any, initial bool) {
			if !initial {
				report(nil, after)
			}
		},
		UpdateFunc: report,
		DeleteFunc: func(before any) {
			if tombstone, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
				before = tombstone.Obj
			}
			report(before, nil)
		},
	}, toolscache.HandlerOptions{ResyncPeriod: new(time.Duration)})
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	context.AfterFunc(ctx, func() {
		_ = informer.RemoveEventHandler(handle) // fails only for another informer's handle
	})
	return nil
}

// Metadata stands for a kind of which only the metadata is to be cached.
func Metadata(gvk schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	m := &metav1.PartialObjectMetadata{}
	m.SetGroupVersionKind(gvk)
	return m
}
