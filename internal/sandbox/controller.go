package sandbox

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const workers = 4

// control calls advance for each resource of a kind when it changes, and again after an error. It
// returns once ctx has ended. example is an empty resource of the kind.
func control[T client.Object](ctx context.Context, api cache.Getter, plural string, example T, advance func(context.Context, T) error) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())
	enqueue := func(resource any) { queue.Add(cache.MetaObjectToName(resource.(T)).String()) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(api, plural, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, resource any) { enqueue(resource) }},
	})

	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, stopped := queue.Get(); !stopped; key, stopped = queue.Get() {
				if resource, exists, _ := store.GetByKey(key); exists && advance(ctx, resource.(T)) != nil {
					queue.AddRateLimited(key)
				} else {
					queue.Forget(key)
				}
				queue.Done(key)
			}
		})
	}
	informer.RunWithContext(ctx)
	queue.ShutDown()
	running.Wait()
}
