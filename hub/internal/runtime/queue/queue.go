// Package queue is the former shape of package fair. It goes once no controller uses it.
package queue

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/hub/internal/runtime/fair"
)

// Options describe a queue.
type Options[K comparable] struct {
	Kind      string
	Workers   int
	Lane      func(K) string
	Reconcile func(context.Context, K) (time.Duration, error)
}

// Queue holds the keys that wait to be reconciled.
type Queue[K comparable] struct{ *fair.Controller[K] }

// New returns a queue that accepts keys at once.
func New[K comparable](o Options[K]) *Queue[K] {
	return &Queue[K]{fair.NewController(fair.Options[K]{Kind: o.Kind, Workers: o.Workers, Lane: o.Lane,
		Reconciler: reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
			again, err := o.Reconcile(ctx, key)
			return reconcile.Result{RequeueAfter: again}, err
		})})}
}

// Run reconciles until ctx ends.
func (q *Queue[K]) Run(ctx context.Context) { _ = q.Start(ctx) }
