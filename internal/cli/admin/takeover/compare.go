package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/render"
)

// A comparer renders composites as the hub would, from what the cluster holds.
type comparer struct {
	*cluster
	programs map[*unstructured.Unstructured]*render.Program
	schemas  map[schema.GroupVersionKind]*offline.Schema
	// externalFunction names the function that is not built in, if one stopped the current render.
	externalFunction string
}

func (c *cluster) compareAll(ctx context.Context) ([]Comparison, error) {
	xrds, err := c.instances(ctx, crdXRDs)
	if err != nil {
		return nil, err
	}
	all := []Comparison{}
	comparer := &comparer{cluster: c, programs: map[*unstructured.Unstructured]*render.Program{}, schemas: map[schema.GroupVersionKind]*offline.Schema{}}
	for _, xrd := range xrds {
		if _, fault := c.checkXRD(xrd); fault != "" {
			continue // It is a blocker already.
		}
		composites, err := c.instances(ctx, xrd.GetName())
		if err != nil {
			return nil, err
		}
		for _, composite := range composites {
			verdict, details := comparer.compare(ctx, composite)
			all = append(all, Comparison{hubclient.Title(composite), verdict, details})
		}
	}
	return all, ctx.Err()
}

func (c *comparer) compare(ctx context.Context, composite *unstructured.Unstructured) (Verdict, []string) {
	switch {
	case composite.GetDeletionTimestamp() != nil:
		return Unchecked, []string{"it is being deleted"}
	case composite.GetAnnotations()[keys.AnnotationPaused] == "true":
		return Unchecked, []string{"it is paused"}
	case has(composite, "spec", "publishConnectionDetailsTo"):
		return Differs, []string{"Axle does not publish connection details to external stores"}
	}
	source, err := c.compositionOf(ctx, composite)
	var in render.Input
	if err == nil {
		in, err = c.input(ctx, composite)
	}
	if err != nil {
		return Unchecked, []string{err.Error()}
	}

	c.externalFunction = ""
	plan, err := c.render(ctx, source, in)
	switch {
	case c.externalFunction != "":
		return Unchecked, []string{"it calls the Function " + c.externalFunction + ", which only the hub can reach"}
	case err != nil:
		return Fails, []string{err.Error()}
	}
	if len(field.List(source.Object, "spec", "pipeline")) == 0 {
		for _, r := range plan.Resources {
			c.dropUnknownFields(r.Object)
		}
	}
	if details := describeChanges(plan); len(details) > 0 {
		return Differs, details
	}
	return Same, nil
}

// dropUnknownFields removes from a custom resource what Resources mode leaves out, under Crossplane and Axle alike.
func (c *comparer) dropUnknownFields(u *unstructured.Unstructured) {
	kind := u.GroupVersionKind()
	s, known := c.schemas[kind]
	if crd := c.crdOf(kind.GroupKind()); !known && crd != nil {
		s, _ = offline.NewSchema(crd, kind.Version) // Without one, every field is compared.
		c.schemas[kind] = s
	}
	if s != nil {
		pruning.Prune(u.Object, s.Structure, true)
	}
}

func (c *comparer) render(ctx context.Context, source *unstructured.Unstructured, in render.Input) (_ *render.Plan, err error) {
	program := c.programs[source]
	if program == nil {
		if program, err = compile(source); err != nil {
			return nil, err
		}
		c.programs[source] = program
	}
	result, err := program.Render(ctx, in)
	if err != nil {
		return nil, err
	}
	return program.Finish(in, result)
}

// compositionOf returns the revision that a composite is held to, or else its Composition.
func (c *comparer) compositionOf(ctx context.Context, composite *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	crd, name := crdCompositions, field.Text(composite.Object, "spec", "compositionRef", "name")
	held := field.Text(composite.Object, "spec", "compositionUpdatePolicy") == "Manual" || has(composite, "spec", "compositionRevisionSelector")
	if revision := field.Text(composite.Object, "spec", "compositionRevisionRef", "name"); held && revision != "" {
		crd, name = crdRevisions, revision
	}
	if name == "" {
		return nil, errors.New("it has no Composition yet")
	}
	return c.instance(ctx, crd, name)
}

var errNotFound = errors.New("it does not exist")

func (c *cluster) instance(ctx context.Context, crd, name string) (*unstructured.Unstructured, error) {
	all, err := c.instances(ctx, crd)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(all, func(u *unstructured.Unstructured) bool { return u.GetName() == name }); i >= 0 {
		return all[i], nil
	}
	return nil, fmt.Errorf("read %s/%s: %w", crd, name, errNotFound)
}

func (c *comparer) input(ctx context.Context, composite *unstructured.Unstructured) (in render.Input, err error) {
	in = render.Input{Composite: composite, Lookup: c, Secrets: c, Functions: c}
	if in.ConnectionDetails, err = c.connectionDetails(ctx, composite); err != nil {
		return in, err
	}
	var links struct {
		Spec struct {
			ResourceRefs []corev1.ObjectReference `json:"resourceRefs"`
		} `json:"spec"`
	}
	if err := decode(composite, &links); err != nil {
		return in, err
	}
	for _, ref := range links.Spec.ResourceRefs {
		var observed render.Observed
		if ref.Name != "" {
			all := c.list(ctx, ref.GroupVersionKind())
			if all.err != nil {
				return in, all.err
			}
			observed.Resource = all.byName[client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}]
		}
		if observed.Resource != nil {
			if observed.ConnectionDetails, err = c.connectionDetails(ctx, observed.Resource); err != nil {
				return in, err
			}
		}
		in.Observed = append(in.Observed, observed)
	}
	return in, nil
}

func (c *comparer) connectionDetails(ctx context.Context, u *unstructured.Unstructured) (map[string][]byte, error) {
	name := field.Text(u.Object, "spec", "writeConnectionSecretToRef", "name")
	if name == "" {
		return nil, nil
	}
	data, err := c.Secret(ctx, field.Text(u.Object, "spec", "writeConnectionSecretToRef", "namespace"), name)
	return data, client.IgnoreNotFound(err)
}

// Secret implements render.Secrets.
func (c *comparer) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	return secret.Data, err
}

// Resources implements render.Lookup.
func (c *comparer) Resources(ctx context.Context, s render.Selector) ([]*unstructured.Unstructured, error) {
	all := c.list(ctx, schema.FromAPIVersionAndKind(s.APIVersion, s.Kind))
	return slices.DeleteFunc(slices.Clone(all.items), func(u *unstructured.Unstructured) bool {
		if s.Name != "" {
			return u.GetName() != s.Name || u.GetNamespace() != "" && u.GetNamespace() != s.Namespace
		}
		elsewhere := s.Namespace != "" && u.GetNamespace() != "" && u.GetNamespace() != s.Namespace
		return elsewhere || !labels.SelectorFromValidatedSet(s.Labels).Matches(labels.Set(u.GetLabels()))
	}), all.err
}

// RunFunction implements render.Functions. It calls none.
func (c *comparer) RunFunction(ctx context.Context, name string, _ *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	function, err := c.instance(ctx, crdFunctions, name)
	if err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	if err == nil && !render.IsBuiltin(imageName(field.Text(function.Object, "spec", "package"))) {
		c.externalFunction = name
		return nil, errors.ErrUnsupported
	}
	return nil, fmt.Errorf("look for the Function %s: %w", name, render.ErrUnknownFunction)
}
