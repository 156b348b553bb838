// Package packages installs Configurations, Providers and Functions from OCI registries.
//
// One pass handles a package and all its revisions. A new revision is rehearsed, and tried beside the
// active one, before it replaces anything.
package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

const (
	// workers keeps one slow registry from holding up the other packages.
	workers    = 4
	firstRetry = 250 * time.Millisecond
	lastRetry  = 5 * time.Minute
)

// Options configures the installation of packages.
type Options struct {
	// Namespace is where Providers and Functions run, and where pull secrets are.
	Namespace string
	// Registry is the default for references that name none.
	Registry string
	// CAFile holds further CAs to trust for registries.
	CAFile string
	// GrantRoles lets the hub make and bind each Provider's ClusterRoles.
	GrantRoles bool
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Namespace, "package-namespace", "",
		"Namespace of Providers' and Functions' pods and of pull secrets (default: where they already run, or else the hub's)")
	flags.StringVar(&o.Registry, "package-registry", "", "Registry for packages whose reference names none")
	flags.StringVar(&o.CAFile, "package-ca-file", "", "PEM file with further CAs to trust for package registries")
	flags.BoolVar(&o.GrantRoles, "provider-roles", true, "Grant each Provider the rights to its own kinds (needs escalate and bind)")
}

type reconciler struct {
	options                 Options
	namespace, hubNamespace string
	// runsElsewhere maps a revision to the namespace of its Deployment, if that was not namespace at start.
	runsElsewhere map[string]string

	// client reads packages, their configs and Secrets from the hub's cache, and cache has what packages install.
	client     client.Client
	cache      cache.Cache
	live       client.Reader
	metadata   metadata.Interface
	events     events.EventRecorder
	causes     *removal.Causes
	registry   xpkg.Registry
	controller controller.TypedController[key]

	issuing sync.Mutex
	watched sync.Map
	// lookedUp holds, by key, the state of a package at which its tag was last looked up.
	lookedUp sync.Map
	// orphaning holds the UIDs of packages that were seen being deleted with --cascade=orphan.
	orphaning sync.Map
}

// Setup adds the package controller to the hub.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	m := h.Manager
	scheme := m.GetScheme()
	if err := errors.Join(pkgv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), extv1.AddToScheme(scheme)); err != nil {
		return err
	}
	r := &reconciler{options: o, hubNamespace: h.Namespace, client: h.Client, live: h.Reader, events: h.Events, causes: h.Causes}
	var err error
	if r.registry, err = xpkg.NewRegistry(o.CAFile); err != nil {
		return fmt.Errorf("--package-ca-file: %w", err)
	}
	if r.metadata, err = metadata.NewForConfigAndClient(m.GetConfig(), m.GetHTTPClient()); err != nil {
		return err
	}
	if err := r.chooseNamespace(ctx); err != nil {
		return err
	}
	r.cache, err = cache.New(m.GetConfig(), cache.Options{
		HTTPClient: m.GetHTTPClient(), Scheme: scheme, Mapper: m.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{r.namespace: {}}, DefaultTransform: trim,
	})
	if err != nil {
		return err
	}
	log := m.GetLogger().WithName("packages")
	r.controller, err = controller.NewTyped("package", m, controller.TypedOptions[key]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[key](firstRetry, lastRetry),
		LogConstructor: func(k *key) logr.Logger {
			if k == nil {
				return log
			}
			return log.WithValues("package", k.String())
		},
	})
	if err != nil {
		return err
	}
	return errors.Join(m.Add(ownCache{r.cache}), r.watchPackages(m.GetCache()))
}

// ownCache has the manager start a cache ahead of the controllers.
type ownCache struct{ cache.Cache }

func (c ownCache) GetCache() cache.Cache { return c.Cache }

// chooseNamespace looks for packages that already run. Starting them a second time elsewhere would
// set two providers on the same cloud resources.
func (r *reconciler) chooseNamespace(ctx context.Context) error {
	all, err := r.metadata.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		all = &metav1.PartialObjectMetadataList{}
	} else if err != nil {
		return fmt.Errorf("look for running packages: %w", err)
	}
	r.runsElsewhere = map[string]string{}
	for _, d := range all.Items {
		if owner := metav1.GetControllerOf(&d); owner != nil && isPackageOwner(*owner) {
			r.runsElsewhere[owner.Name] = d.Namespace
		}
	}
	inUse := ""
	if namespaces := slices.Compact(slices.Sorted(maps.Values(r.runsElsewhere))); len(namespaces) == 1 {
		inUse = namespaces[0]
	}
	r.namespace = cmp.Or(r.options.Namespace, inUse, r.hubNamespace)
	maps.DeleteFunc(r.runsElsewhere, func(_, namespace string) bool { return namespace == r.namespace })
	return nil
}
