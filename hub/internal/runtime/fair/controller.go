// Package fair runs controller-runtime controllers on a fair work queue. Changes go ahead of resyncs
// and retries, and lanes (namespaces, usually) take turns, so a burst in one does not hold up another.
// controller-runtime's own priority queue has no lanes. Start with NewController; queue.go has the order.
package fair

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 30 * time.Second
	// ordinaryConflicts is how often in a row a key may fail before losing to another writer counts as an
	// error. An admission webhook can answer with a conflict for ever.
	ordinaryConflicts = 8
	// noTimeout lets a controller wait for a kind that is not served yet, instead of stopping the hub.
	noTimeout = 100 * 365 * 24 * time.Hour
)

// Options describe a controller.
type Options[K comparable] struct {
	// Kind names the controller in logs and metrics.
	Kind string
	// Workers is how many keys are reconciled at once. The default is one.
	Workers int
	// Lane returns the key's lane, and must not call the controller. Nil means a single lane.
	Lane func(K) string
	// Watch starts the watches that call Add and Resync, to last until its context ends. No key is
	// reconciled before it returns, so it may wait for a first list. It may be nil.
	Watch func(context.Context) error
	// Reconciler does the work for one key.
	Reconciler reconcile.TypedReconciler[K]
}

// A Controller is a manager.Runnable that runs only on the leading replica.
type Controller[K comparable] struct {
	options Options[K]
	queue   *queue[K]
}

// NewController returns a controller that accepts keys at once. Start must be called, if only to free it.
func NewController[K comparable](o Options[K]) *Controller[K] {
	return &Controller[K]{options: o, queue: newQueue(o.Lane)}
}

// Add queues a key because something changed.
func (c *Controller[K]) Add(key K) { c.queue.Add(key) }

// Resync queues a key behind all changes.
func (c *Controller[K]) Resync(key K) { c.queue.TypedRateLimitingInterface.Add(key) }

// Busy reports whether changes wait for a worker.
func (c *Controller[K]) Busy() bool { return c.queue.order.hasChanges() }

// Start reconciles until ctx ends or Watch fails, and returns once every worker has stopped. The
// controller's metric series go with it, so the kinds of a deleted XRD leave none behind.
func (c *Controller[K]) Start(ctx context.Context) error {
	defer c.queue.ShutDown()
	defer registerQueue(c.options.Kind, c.queue)()
	logger := log.FromContext(ctx).WithValues("controller", c.options.Kind)
	inner, err := controller.NewTypedUnmanaged(c.options.Kind, controller.TypedOptions[K]{
		Reconciler:              reconcile.TypedFunc[K](c.reconcile),
		MaxConcurrentReconciles: c.options.Workers,
		NewQueue:                func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] { return c.queue },
		CacheSyncTimeout:        noTimeout,
		SkipNameValidation:      new(true), // An XRD's controllers start again when it changes.
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return logger.V(1)
			}
			return logger.WithValues("name", fmt.Sprint(*key))
		},
	})
	if err == nil && c.options.Watch != nil {
		err = inner.Watch(source.TypedFunc[K](func(ctx context.Context, _ workqueue.TypedRateLimitingInterface[K]) error {
			return c.options.Watch(ctx)
		}))
	}
	if err == nil {
		err = inner.Start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("run the controller of %s: %w", c.options.Kind, err)
	}
	return nil
}

func (c *Controller[K]) reconcile(ctx context.Context, key K) (result reconcile.Result, err error) {
	if ctx.Err() != nil {
		return result, nil // A queue that is shut down still hands out what it holds.
	}
	outcome := "error" // It stands if the reconciler panics.
	defer func() { reconciles.WithLabelValues(c.options.Kind, outcome).Inc() }()

	result, err = c.options.Reconciler.Reconcile(ctx, key)
	switch {
	case ctx.Err() != nil:
		result = reconcile.Result{}
	case (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) && c.queue.NumRequeues(key) < ordinaryConflicts:
		result = reconcile.Result{Requeue: true} // An error would be logged, and RequeueAfter would reset the key's back-off.
	case err != nil:
		return reconcile.Result{}, err
	}
	outcome = "success"
	return result, nil
}

// Coalesce returns a function that has enqueue called after the delay, once for all the calls made
// meanwhile. It is for frequent events that each cause much work.
func Coalesce(delay time.Duration, enqueue func()) func() {
	var pending atomic.Bool
	return func() {
		if pending.CompareAndSwap(false, true) {
			time.AfterFunc(delay, func() {
				pending.Store(false)
				enqueue()
			})
		}
	}
}
