// Package packages installs Configurations, Providers and Functions from OCI registries.
//
// Each image that a package has named becomes a revision, and one reconcile handles a package with all
// its revisions. A new revision replaces the active one only after its objects have passed a dry run and
// its pod, if it has one, has passed a trial beside the old pod.
//
// Start at Reconcile, and then read install.go, which orders the steps. The decisions are pure functions,
// in plan.go, desired.go and status.go.
package packages

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/cloudlogin"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

const (
	// workers keeps one slow registry from holding up the other packages.
	workers = 4
	// Retries back off much further than those of package fair, because each may download from a registry.
	firstRetry = 250 * time.Millisecond
	lastRetry  = 5 * time.Minute

	reconcileTimeout = 15 * time.Minute
)

// Options configures the installation of packages.
type Options struct {
	// Namespace is where Providers and Functions run, and where pull secrets are.
	Namespace string
	// Registry is the default for references that name none.
	Registry string
	// CAFile holds further CAs to trust for registries.
	CAFile string
	// TrustedRoot names the file with the keys of a Sigstore other than the public one.
	TrustedRoot string
	// GrantRoles lets the hub make and bind each Provider's ClusterRoles.
	GrantRoles bool
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Namespace, "package-namespace", "",
		"Namespace of Providers' and Functions' pods and of pull secrets (default: where they already run, or else the hub's)")
	flags.StringVar(&o.Registry, "package-registry", "", "Registry for packages whose reference names none")
	flags.StringVar(&o.CAFile, "package-ca-file", "", "PEM file with further CAs to trust for package registries")
	flags.StringVar(&o.TrustedRoot, "package-trusted-root", "", "Sigstore's trusted_root.json, for keyless signatures (default: fetched from the public Sigstore)")
	flags.BoolVar(&o.GrantRoles, "provider-roles", true, "Grant each Provider the rights to its own kinds (needs escalate and bind)")
}

type reconciler struct {
	// options has the Namespace that was chosen, if none was given.
	options Options
	// runsElsewhere has the namespace of each revision whose Deployment was in another one at start.
	runsElsewhere map[lineage.ID]string

	// hub reads packages, their configs and Secrets from the hub's cache, and live from the API server.
	hub       writer
	live      client.Reader
	installed *installedCache
	registry  xpkg.Registry
	issuer    *certificateIssuer
	remover   *remover
	// lookedUp holds, by key, the lookupVersion of each package at which its tag was last looked up.
	lookedUp sync.Map
}

// Setup adds the package controller to the hub.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	m := h.Manager
	scheme := m.GetScheme()
	if err := errors.Join(pkgv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), extv1.AddToScheme(scheme)); err != nil {
		return err
	}
	registry, err := xpkg.NewRegistry(o.CAFile)
	if err != nil {
		return fmt.Errorf("--package-ca-file: %w", err)
	}
	metadataClient, err := metadata.NewForConfigAndClient(m.GetConfig(), m.GetHTTPClient())
	if err != nil {
		return err
	}
	deployments, err := metadataClient.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		deployments = &metav1.PartialObjectMetadataList{}
	} else if err != nil {
		return fmt.Errorf("look for running packages: %w", err)
	}
	r := &reconciler{options: o, hub: writer{h.Client, h.Client}, live: h.Reader, registry: registry.WithIdentity(cloudlogin.Registry)}
	r.options.Namespace, r.runsElsewhere = chooseNamespace(o.Namespace, h.Namespace, deployments.Items)

	own, err := cache.New(m.GetConfig(), cache.Options{
		HTTPClient: m.GetHTTPClient(), Scheme: scheme, Mapper: m.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{r.options.Namespace: {}}, DefaultTransform: trimMetadata,
	})
	if err != nil {
		return err
	}
	logger := m.GetLogger().WithName("packages")
	c, err := controller.NewTyped("package", m, controller.TypedOptions[key]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[key](firstRetry, lastRetry),
		LogConstructor: func(k *key) logr.Logger {
			if k == nil {
				return logger
			}
			return logger.WithValues("package", k.String())
		},
	})
	if err != nil {
		return err
	}
	w := watcher{controller: c, packages: h.Client}
	r.installed = &installedCache{writer: writer{h.Client, own}, informers: own, namespace: r.options.Namespace, watcher: w}
	r.issuer = &certificateIssuer{hub: r.hub, live: h.Reader, namespace: r.options.Namespace, hubNamespace: h.Namespace}
	r.remover = &remover{hub: r.hub, live: h.Reader, installed: r.installed, metadata: metadataClient, events: h.Events, causes: h.Causes}
	return errors.Join(m.Add(managedCache{own}), w.watchPackages(m.GetCache(), r.options.Namespace, &r.remover.orphaned))
}

// managedCache has the manager start a cache ahead of the controllers.
type managedCache struct{ cache.Cache }

func (c managedCache) GetCache() cache.Cache { return c.Cache }

// Reconcile handles one package with all its revisions.
func (r *reconciler) Reconcile(ctx context.Context, k key) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	all, err := readInventory(ctx, r.hub.client)
	p := all.get(k)
	switch {
	case p == nil:
		r.lookedUp.Delete(k)
		return reconcile.Result{}, err
	case p.pkg == nil:
		return reconcile.Result{}, releaseDeletedRevisions(ctx, r.hub, p)
	case pause.Requested(p.pkg):
		return reconcile.Result{}, writeFalseCondition(ctx, r.hub, p.pkg, keys.Synced, keys.ReasonReconcilePaused, "")
	case !p.present():
		return r.remover.reconcileDelete(ctx, k)
	}
	resolver, err := readImageResolver(ctx, r.hub.client, r.options.Registry)
	if err != nil {
		return reconcile.Result{}, err
	}
	o := r.newInstaller(p, all, resolver).install(ctx)
	if err := retryable(writeStatus(ctx, r.hub, p, resolver, o), o.pull, o.wanted, o.previous); err != nil {
		return reconcile.Result{}, err
	}
	if waiting := blocked.As(o.wanted); waiting != nil {
		return reconcile.Result{RequeueAfter: waiting.RecheckAfter}, nil
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) newInstaller(p *packageState, all inventory, resolver imageResolver) *installer {
	images := &puller{
		packageState: p, resolver: resolver, registry: r.registry, secrets: r.hub.client,
		namespace: r.options.Namespace, trustedRoot: r.options.TrustedRoot, pulled: map[string]*xpkg.Package{},
	}
	return &installer{
		packageState: p, all: all, hub: r.hub, images: images, remover: r.remover, runsElsewhere: r.runsElsewhere,
		history: revisionHistory{packageState: p, hub: r.hub, live: r.live, images: images, lookedUp: &r.lookedUp},
		objects: objectInstaller{packageState: p, hub: r.hub, live: r.live, installed: r.installed, images: images},
		runner: runner{
			packageState: p, all: all, resolver: resolver, configs: r.hub.client, issuer: r.issuer,
			installed: r.installed, grantRoles: r.options.GrantRoles,
		},
	}
}

// retryable joins the errors that need a retry. A blocked error ends with a change that a watch sees.
func retryable(errs ...error) (joined error) {
	for _, err := range errs {
		if blocked.As(err) == nil {
			joined = errors.Join(joined, err)
		}
	}
	return joined
}
