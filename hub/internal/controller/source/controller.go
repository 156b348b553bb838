// Package source keeps the hub in step with folders in git.
//
// One poller for each Source fetches and builds its folder into a revision. A reconcile compares the
// latest revision with the hub's caches, applies what differs, and prunes what has left the folder.
//
// Start reading at syncer.sync, which calls the steps in order. snapshot.go and observe.go read the
// hub. plan.go, confine.go, stale.go and prune.go decide, and make no request. apply.go and release.go
// write, and status.go reports.
package source

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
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

// reconciler hands each Source to its syncer. Sources are cluster-scoped, so a name identifies one.
type reconciler struct {
	host        *host.Host
	pollers     *pollers
	credentials fence.CredentialIndex
	// epoch counts the changes on the hub after which a failed apply is worth another try.
	epoch atomic.Int64
	// orphaning holds the UIDs of Sources that were seen being deleted with --cascade=orphan.
	orphaning sync.Map

	mu sync.Mutex
	// leading ends when this replica stops leading.
	leading context.Context
	queue   queue
	syncers map[string]*syncer
}

// Setup adds the Source controller, and the webhook if it has an address.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	schemes := runtime.NewSchemeBuilder(fleet.AddToScheme, xpv1.AddToScheme, apiextensions.AddToScheme)
	if err := schemes.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	if address := o.WebhookBindAddress; address != "" && address != "0" {
		server := &manager.Server{Name: "webhook", Server: newWebhookServer(address, h.Client, h.Namespace), ShutdownTimeout: new(5 * time.Second)}
		if err := h.Manager.Add(server); err != nil {
			return fmt.Errorf("serve the webhook: %w", err)
		}
	}

	pool := gitrepo.NewPool(ctx, int64(o.MaxRepositoryMiB)<<20)
	pool.OnFetch = fetchesTotal.Inc
	r := &reconciler{host: h, syncers: map[string]*syncer{}}
	r.pollers = &pollers{changed: r.enqueueAll, byName: map[string]*poller{}}
	// With a client of its own, discovery has a timeout.
	kinds, err := discovery.NewDiscoveryClientForConfig(h.Manager.GetConfig())
	if err != nil {
		return err
	}
	served := &hubCapabilities{discovery: kinds, changed: r.pollers.pollCharts}
	r.pollers.loader = &loader{Host: h, pool: pool, capabilities: served}

	// An apply may have failed for lack of an Environment, an XRD, a CRD or a Namespace, and the first two
	// also decide a confinement. A change to any of them ends the back-off of every failed apply.
	retryAll := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		r.epoch.Add(1)
		r.enqueueAll()
		return nil
	})
	crdChanged := builder.WithPredicates(predicate.NewPredicateFuncs(func(client.Object) bool {
		served.crdChanged()
		return true
	}))
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(h.Manager).
		WatchesRawSource(ctrlsource.Func(r.start)).
		For(&fleet.Source{}, builder.WithPredicates(noteOrphaning(&r.orphaning))).
		Watches(&fleet.Source{}, handler.Funcs{UpdateFunc: r.inventoryChanged}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.sourcesUsing)).
		Watches(&fleet.Environment{}, retryAll, specChanged).
		Watches(&xpv1.CompositeResourceDefinition{}, retryAll, specChanged).
		WatchesMetadata(&apiextensions.CustomResourceDefinition{}, retryAll, crdChanged).
		WatchesMetadata(&corev1.Namespace{}, retryAll).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r.limitedBy(newTenantLimiter()))
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	src := &fleet.Source{}
	if err := r.host.Client.Get(ctx, req.NamespacedName, src); err != nil {
		if apierrors.IsNotFound(err) {
			r.forget(req.Name)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	s := r.syncerFor(src)
	if s.writer.isOutdated(src) {
		return reconcile.Result{}, nil // the event for the newer version is on its way
	}

	var out outcome
	err := s.run(ctx, src, &out)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: out.recheckIn}, nil
	}
	if werr := s.report(ctx, src, &out, err); werr != nil && !apierrors.IsConflict(werr) && !apierrors.IsNotFound(werr) {
		return reconcile.Result{}, fmt.Errorf("write the status of Source %s (after: %v): %w", src.Name, err, werr) //nolint:errorlint // only the write's error decides the retry
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: out.recheckIn}, nil
}

// syncerFor replaces the syncer of an earlier Source that had the same name.
func (r *reconciler) syncerFor(src *fleet.Source) *syncer {
	r.mu.Lock()
	s := r.syncers[src.Name]
	r.mu.Unlock()
	if s != nil && s.uid == src.UID {
		return s
	}
	r.forget(src.Name)
	r.mu.Lock()
	defer r.mu.Unlock()
	s = r.newSyncer(src.Name, src.UID)
	r.syncers[src.Name] = s
	return s
}

func (r *reconciler) forget(name string) {
	r.mu.Lock()
	s := r.syncers[name]
	delete(r.syncers, name)
	r.mu.Unlock()
	r.host.Gates.Forget(removal.SourceID(name))
	if s != nil {
		s.watches.keepOnly(nil)
		r.pollers.forget(name)
		setSourceState(name, nil)
	}
}

// start runs once this replica leads, and before any reconcile.
func (r *reconciler) start(ctx context.Context, q queue) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leading, r.pollers.ctx, r.queue = ctx, ctx, q
	return nil
}

// burstDelay lets a burst of changes end in few reconciles.
const burstDelay = 25 * time.Millisecond

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

func (r *reconciler) enqueueAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.syncers {
		s.requeueAfter(burstDelay)
	}
}

// inventoryChanged wakes the Sources that wait for another to empty a namespace.
func (r *reconciler) inventoryChanged(_ context.Context, e event.UpdateEvent, _ queue) {
	if e.ObjectOld.GetAnnotations()[annotationInventory] != e.ObjectNew.GetAnnotations()[annotationInventory] {
		r.enqueueAll()
	}
}

// sourcesUsing returns the Sources whose git credentials are in a Secret.
func (r *reconciler) sourcesUsing(ctx context.Context, secret client.Object) (users []reconcile.Request) {
	var sources fleet.SourceList
	if r.host.Client.List(ctx, &sources, client.UnsafeDisableDeepCopy) != nil {
		return nil // the cache has not started, and every Source is reconciled once it has
	}
	for i := range sources.Items {
		if ref := sources.Items[i].Spec.Git.SecretRef; ref != nil && fence.SourceSecret(*ref, r.host.Namespace) == client.ObjectKeyFromObject(secret) {
			users = append(users, requestFor(sources.Items[i].Name))
		}
	}
	return users
}
