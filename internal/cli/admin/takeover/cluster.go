package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

const fieldManager = "axle-takeover"

// The CRDs whose instances a takeover reads.
const (
	crdXRDs              = "compositeresourcedefinitions.apiextensions.crossplane.io"
	crdCompositions      = "compositions.apiextensions.crossplane.io"
	crdRevisions         = "compositionrevisions.apiextensions.crossplane.io"
	crdUsages            = "usages.apiextensions.crossplane.io"
	crdProviderConfigs   = "providerconfigs.kubernetes.crossplane.io"
	crdObjects           = "objects.kubernetes.crossplane.io"
	crdProviders         = "providers.pkg.crossplane.io"
	crdFunctions         = "functions.pkg.crossplane.io"
	crdProviderRevisions = "providerrevisions.pkg.crossplane.io"
)

// A cluster caches what has been read from the cluster, so that each kind is listed once.
type cluster struct {
	options     Options
	config      *rest.Config
	client      client.Client
	crds        []extv1.CustomResourceDefinition
	deployments []appsv1.Deployment
	// hubCRDs holds the CRDs that the hub would install, by name.
	hubCRDs map[string]*extv1.CustomResourceDefinition
	lists   map[schema.GroupVersionKind]listResult
}

type listResult struct {
	items  []*unstructured.Unstructured
	byName map[client.ObjectKey]*unstructured.Unstructured
	err    error
}

func readCluster(ctx context.Context, cfg *rest.Config, o Options) (*cluster, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), extv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.WarningHandler = -1, rest.NoWarnings{} // Requests go one at a time, and Crossplane 2 deprecates every v1 kind.
	api, err := client.New(cfg, client.Options{Scheme: scheme, FieldOwner: fieldManager})
	if err != nil {
		return nil, err
	}
	var installed extv1.CustomResourceDefinitionList
	if err := api.List(ctx, &installed); err != nil {
		return nil, fmt.Errorf("list CRDs: %w", err)
	}
	var deployments appsv1.DeploymentList
	if err := api.List(ctx, &deployments); err != nil {
		return nil, fmt.Errorf("list Deployments: %w", err)
	}
	c := &cluster{
		options: o, config: cfg, client: api, crds: installed.Items, deployments: deployments.Items,
		hubCRDs: map[string]*extv1.CustomResourceDefinition{}, lists: map[schema.GroupVersionKind]listResult{},
	}
	if c.crd(crdXRDs) == nil {
		return nil, fmt.Errorf("%s has never run Crossplane: it has no CRD %s", cfg.Host, crdXRDs)
	}
	own, err := crds.All()
	for _, crd := range own {
		c.hubCRDs[crd.Name] = crd
	}
	return c, err
}

func (c *cluster) crd(name string) *extv1.CustomResourceDefinition {
	if i := slices.IndexFunc(c.crds, func(crd extv1.CustomResourceDefinition) bool { return crd.Name == name }); i >= 0 {
		return &c.crds[i]
	}
	return nil
}

// instances lists a CRD's resources in its stored version, which needs no conversion webhook.
func (c *cluster) instances(ctx context.Context, name string) ([]*unstructured.Unstructured, error) {
	crd := c.crd(name)
	if crd == nil {
		return nil, nil
	}
	kind, served := storageversion.Kind(crd)
	if !served {
		return nil, nil
	}
	all := c.list(ctx, kind)
	return all.items, all.err
}

// list finds nothing of a kind that is not served.
func (c *cluster) list(ctx context.Context, kind schema.GroupVersionKind) listResult {
	all, listed := c.lists[kind]
	if listed {
		return all
	}
	if all.items, all.err = storageversion.List(ctx, c.client, kind); meta.IsNoMatchError(all.err) {
		all.err = nil
	}
	all.byName = map[client.ObjectKey]*unstructured.Unstructured{}
	for _, u := range all.items {
		all.byName[client.ObjectKeyFromObject(u)] = u
	}
	c.lists[kind] = all
	return all
}

func decode(u *unstructured.Unstructured, into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, into)
}

func has(u *unstructured.Unstructured, path ...string) bool {
	return field.Get(u.Object, path...) != nil
}
