// Package source keeps the hub in step with folders in git.
//
// A poller per Source fetches and builds. The reconciler compares the poller's latest revision with
// the hub's caches, and writes only where they differ.
package source

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// Options configure Sources.
type Options struct {
	// WebhookBindAddress is where push notifications are taken. Empty or "0" takes none.
	WebhookBindAddress string
	// MaxRepositoryMiB bounds the files of one commit, which are held in memory.
	MaxRepositoryMiB uint32
}

// AddFlags adds the options' flags, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.WebhookBindAddress, "webhook-bind-address", "0", `address on which git servers' push notifications are taken; "0" takes none`)
	flags.Uint32Var(&o.MaxRepositoryMiB, "max-repository-mib", 64, "most that the files of one commit may add up to, in MiB")
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the Source controller, and the webhook if it has an address.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	schemes := runtime.NewSchemeBuilder(fleet.AddToScheme, xpv1.AddToScheme, apiextensions.AddToScheme)
	if err := schemes.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	if address := o.WebhookBindAddress; address != "" && address != "0" {
		shutdown := 5 * time.Second
		server := &manager.Server{Name: "webhook", Server: newWebhookServer(address, h.Client, h.Namespace), ShutdownTimeout: &shutdown}
		if err := h.Manager.Add(server); err != nil {
			return fmt.Errorf("serve the webhook: %w", err)
		}
	}

	pool := gitrepo.NewPool(ctx, int64(o.MaxRepositoryMiB)<<20)
	pool.OnFetch = fetchesTotal.Inc
	r := &reconciler{Host: h, trackers: map[string]*tracker{}}
	r.pollers = &pollers{news: r.enqueueAll, byName: map[string]*poller{}}
	// With a client of its own, discovery has a timeout.
	kinds, err := discovery.NewDiscoveryClientForConfig(h.Manager.GetConfig())
	if err != nil {
		return err
	}
	served := &hubCapabilities{discovery: kinds, changed: r.pollers.wakeCharts}
	r.pollers.loader = &loader{Host: h, pool: pool, capabilities: served}

	// What an apply may have failed for lack of, and what a confinement is worked out from.
	ground := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		r.retryAll()
		return nil
	})
	crdChanged := builder.WithPredicates(predicate.NewPredicateFuncs(func(client.Object) bool {
		served.crdChanged()
		return true
	}))
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(h.Manager).
		WatchesRawSource(ctrlsource.Func(r.start)).
		For(&fleet.Source{}, builder.WithPredicates(r.noteOrphaning())).
		Watches(&fleet.Source{}, handler.Funcs{UpdateFunc: r.inventoryChanged}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		Watches(&fleet.Environment{}, ground, specChanged).
		Watches(&xpv1.CompositeResourceDefinition{}, ground, specChanged).
		WatchesMetadata(&apiextensions.CustomResourceDefinition{}, ground, crdChanged).
		WatchesMetadata(&corev1.Namespace{}, ground).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r.reconcileInTurn(newShares()))
}

// start runs once this replica leads, and before any reconcile.
func (r *reconciler) start(ctx context.Context, q queue) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leading, r.pollers.ctx, r.queue = ctx, ctx, q
	return nil
}

// enqueue lets a burst of changes end in few reconciles.
func (r *reconciler) enqueue(name string) {
	r.queue.AddAfter(requestFor(name), 25*time.Millisecond)
}

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

func (r *reconciler) enqueueAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.trackers {
		r.enqueue(name)
	}
}

// retryAll ends the wait of every apply that has failed.
func (r *reconciler) retryAll() {
	r.epoch.Add(1)
	r.enqueueAll()
}

// inventoryChanged wakes the Sources that wait for another to empty a namespace.
func (r *reconciler) inventoryChanged(_ context.Context, e event.UpdateEvent, _ queue) {
	if e.ObjectOld.GetAnnotations()[annotationInventory] != e.ObjectNew.GetAnnotations()[annotationInventory] {
		r.enqueueAll()
	}
}

func (r *reconciler) usersOf(ctx context.Context, secret client.Object) []reconcile.Request {
	var sources fleet.SourceList
	if r.Client.List(ctx, &sources, client.UnsafeDisableDeepCopy) != nil {
		return nil // the cache has not started, and every Source is reconciled once it has
	}
	var users []reconcile.Request
	for i := range sources.Items {
		if ref := sources.Items[i].Spec.Git.SecretRef; ref != nil && secretKey(*ref, r.Namespace) == client.ObjectKeyFromObject(secret) {
			users = append(users, requestFor(sources.Items[i].Name))
		}
	}
	return users
}
