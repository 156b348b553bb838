// Package takeover inspects a cluster that runs Crossplane, and prepares it for Axle.
//
// Check reports what Axle does not support (findings.go) and which composites would change (compare.go).
// Run stops Crossplane, and removes what still depends on it (steps.go). Every step is derived
// from what the cluster holds, so a run that was interrupted can be repeated.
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

// Severity says whether a finding stands in the way.
type Severity string

const (
	Blocker Severity = "Blocker"
	Warning Severity = "Warning"
)

// A Finding is something that Axle does not support, or does differently.
type Finding struct {
	Severity Severity `json:"severity"`
	Subject  string   `json:"subject"`
	Message  string   `json:"message"`
}

// Verdict says how Axle's rendering of a composite compares with what exists.
type Verdict string

// The verdicts. Differs and Fails stand in the way of a takeover.
const (
	Same      Verdict = "Same"
	Differs   Verdict = "Differs"
	Fails     Verdict = "Fails"
	Unchecked Verdict = "Unchecked"
)

// A Comparison is the verdict on one composite. Details name fields, and never give their values.
type Comparison struct {
	Composite string   `json:"composite"`
	Verdict   Verdict  `json:"verdict"`
	Details   []string `json:"details,omitempty"`
}

// A Step is one change that a takeover makes.
type Step struct {
	Description string `json:"description"`
	run         func(context.Context) error
}

// A Report is what Check found.
type Report struct {
	Findings   []Finding    `json:"findings"`
	Composites []Comparison `json:"composites"`
	Steps      []Step       `json:"steps"`
}

// Obstacles counts the blockers, and the composites that would not stay as they are.
func (r *Report) Obstacles() (n int) {
	for _, f := range r.Findings {
		if f.Severity == Blocker {
			n++
		}
	}
	for _, c := range r.Composites {
		if c.Verdict == Differs || c.Verdict == Fails {
			n++
		}
	}
	return n
}

// Check reads the cluster and changes nothing.
func Check(ctx context.Context, cfg *rest.Config) (*Report, error) {
	c, err := readCluster(ctx, cfg)
	if err != nil {
		return nil, err
	}
	report := &Report{}
	if report.Findings, err = c.findings(ctx); err != nil {
		return nil, err
	}
	if report.Composites, err = c.compareAll(ctx); err != nil {
		return nil, err
	}
	stop, err := c.stopSteps(ctx)
	if err != nil {
		return nil, err
	}
	detach, err := c.detachSteps(ctx)
	report.Steps = slices.Concat(stop, detach)
	return report, err
}

// Run stops Crossplane and provider-kubernetes, and then detaches the cluster from them. It calls
// progress before each step.
func Run(ctx context.Context, cfg *rest.Config, progress func(Step)) error {
	// The cluster is read again once they have stopped, since until then they go on writing.
	for _, plan := range []func(*cluster, context.Context) ([]Step, error){(*cluster).stopSteps, (*cluster).detachSteps} {
		c, err := readCluster(ctx, cfg)
		if err != nil {
			return err
		}
		steps, err := plan(c, ctx)
		if err != nil {
			return err
		}
		for _, step := range steps {
			progress(step)
			if err := step.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", step.Description, err)
			}
		}
	}
	return nil
}

// The CRDs whose instances a takeover reads.
const (
	crdXRDs              = "compositeresourcedefinitions.apiextensions.crossplane.io"
	crdCompositions      = "compositions.apiextensions.crossplane.io"
	crdRevisions         = "compositionrevisions.apiextensions.crossplane.io"
	crdUsages            = "usages.apiextensions.crossplane.io"
	crdProviderConfigs   = "providerconfigs.kubernetes.crossplane.io"
	crdFunctions         = "functions.pkg.crossplane.io"
	crdProviderRevisions = "providerrevisions.pkg.crossplane.io"
	crdImageConfigs      = "imageconfigs.pkg.crossplane.io"
)

// A cluster caches what has been read from the cluster, so that each kind is listed once.
type cluster struct {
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

func readCluster(ctx context.Context, cfg *rest.Config) (*cluster, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), extv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.WarningHandler = -1, rest.NoWarnings{} // Requests go one at a time, and Crossplane 2 deprecates every v1 kind.
	api, err := client.New(cfg, client.Options{Scheme: scheme, FieldOwner: "axle-takeover"})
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
		client: api, crds: installed.Items, deployments: deployments.Items,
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
