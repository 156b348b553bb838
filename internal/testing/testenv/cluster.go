package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/sandbox"
)

// FieldManager owns the fields that a test writes.
const FieldManager = "test"

// A Cluster is a running cluster, reached as its administrator. The sandbox's cluster gives it
// Name, Address, Kubeconfig, Config, Stop, Start and Wipe.
type Cluster struct {
	*sandbox.Cluster
	// Client reads live. Its scheme is this cluster's own, and starts with the built-in kinds.
	Client client.WithWatch

	env *Env
}

func newCluster(t TB, e *Env, c *sandbox.Cluster) *Cluster {
	t.Helper()
	kinds := runtime.NewScheme()
	must(t, scheme.AddToScheme(kinds))
	cfg := c.Config()
	cfg.WarningHandler = rest.NoWarnings{}
	live, err := client.NewWithWatch(cfg, client.Options{Scheme: kinds, FieldOwner: FieldManager})
	must(t, err)
	return &Cluster{Cluster: c, Client: live, env: e}
}

// Apply applies YAML or JSON documents in order, server-side and by force, and refers to the last.
// It waits for kinds that are not served yet. A namespaced resource with no namespace goes in "default".
func (c *Cluster) Apply(t TB, text string) Ref {
	t.Helper()
	refs := c.ApplyAll(t, text)
	if len(refs) == 0 {
		t.Fatalf("nothing to apply")
	}
	return refs[len(refs)-1]
}

// Applyf is Apply of fmt.Sprintf.
func (c *Cluster) Applyf(t TB, format string, args ...any) Ref {
	t.Helper()
	return c.Apply(t, fmt.Sprintf(format, args...))
}

// ApplyAll is Apply, and refers to every document.
func (c *Cluster) ApplyAll(t TB, text string) []Ref {
	t.Helper()
	refs, err := c.apply(t, text)
	must(t, err)
	return refs
}

// ApplyFile is ApplyAll of each file.
func (c *Cluster) ApplyFile(t TB, paths ...string) []Ref {
	t.Helper()
	var refs []Ref
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		refs = append(refs, c.ApplyAll(t, string(text))...)
	}
	return refs
}

// TryApply is Apply for documents that the API server may refuse.
func (c *Cluster) TryApply(t TB, text string) error {
	t.Helper()
	_, err := c.apply(t, text)
	return err
}

func (c *Cluster) apply(t TB, text string) (refs []Ref, err error) {
	t.Helper()
	for _, r := range Parse(t, text) {
		Eventually(t, func() error {
			if err = c.applyOne(r.Unstructured); isUnserved(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return refs, fmt.Errorf("apply %s to %s: %w", r.Ref(), c.Name, err)
		}
		refs = append(refs, r.Ref())
	}
	return refs, nil
}

func (c *Cluster) applyOne(u *unstructured.Unstructured) error {
	namespaced, err := c.Client.IsObjectNamespaced(u)
	if err != nil {
		return err
	}
	if namespaced && u.GetNamespace() == "" {
		u.SetNamespace("default")
	}
	return c.Client.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(u), client.ForceOwnership)
}

// isUnserved tells a kind that has no CRD yet from a missing resource or namespace.
func isUnserved(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}

// Parse reads YAML or JSON documents.
func Parse(t TB, text string) []Resource {
	t.Helper()
	var resources []Resource
	for decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return resources
		}
		must(t, err)
		if len(document.Raw) > 0 {
			u := &unstructured.Unstructured{}
			must(t, u.UnmarshalJSON(document.Raw))
			resources = append(resources, Resource{u})
		}
	}
}

// TryGet reads a resource that may not exist.
func (c *Cluster) TryGet(ref Ref) (Resource, error) {
	u := ref.stub()
	if err := c.Client.Get(context.Background(), client.ObjectKeyFromObject(u), u); err != nil {
		return Resource{u}, fmt.Errorf("get %s from %s: %w", ref, c.Name, err)
	}
	return Resource{u}, nil
}

// Get reads a resource that must exist now.
func (c *Cluster) Get(t TB, ref Ref) Resource {
	t.Helper()
	r, err := c.TryGet(ref)
	must(t, err)
	return r
}

// Exists reports whether the resource exists now.
func (c *Cluster) Exists(t TB, ref Ref) bool {
	t.Helper()
	_, err := c.TryGet(ref)
	if isAbsent(err) {
		return false
	}
	must(t, err)
	return true
}

// List returns the resources of a kind in all namespaces that match a label selector, which may be empty.
func (c *Cluster) List(t TB, kind Kind, selector string) []Resource {
	t.Helper()
	matching, err := labels.Parse(selector)
	must(t, err)
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(kind.APIVersion)
	list.SetKind(kind.Kind + "List")
	must(t, c.Client.List(context.Background(), list, client.MatchingLabelsSelector{Selector: matching}))
	resources := make([]Resource, len(list.Items))
	for i := range list.Items {
		resources[i] = Resource{&list.Items[i]}
	}
	return resources
}

// Patch sends a merge patch, written as YAML or JSON. client.FieldOwner names another manager.
func (c *Cluster) Patch(t TB, ref Ref, patch string, opts ...client.PatchOption) Resource {
	t.Helper()
	u := ref.stub()
	must(t, c.Client.Patch(context.Background(), u, client.RawPatch(types.MergePatchType, toJSON(t, patch)), opts...))
	return Resource{u}
}

// PatchStatus is Patch for the status subresource. The patch starts at the root: "status: {…}".
func (c *Cluster) PatchStatus(t TB, ref Ref, patch string) Resource {
	t.Helper()
	u := ref.stub()
	must(t, c.Client.Status().Patch(context.Background(), u, client.RawPatch(types.MergePatchType, toJSON(t, patch))))
	return Resource{u}
}

func toJSON(t TB, text string) []byte {
	t.Helper()
	converted, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	return converted
}

// Delete deletes the resource in the background, as kubectl does, and does not wait for it to go.
// One that is gone already is no error.
func (c *Cluster) Delete(t TB, ref Ref, opts ...client.DeleteOption) {
	t.Helper()
	opts = append([]client.DeleteOption{client.PropagationPolicy("Background")}, opts...)
	must(t, client.IgnoreNotFound(c.Client.Delete(context.Background(), ref.stub(), opts...)))
}

// NewNamespace makes a namespace with a unique name in this cluster and in any others.
func (c *Cluster) NewNamespace(t TB, others ...*Cluster) string {
	t.Helper()
	name := Name(t)
	for _, cluster := range append([]*Cluster{c}, others...) {
		must(t, cluster.applyOne(Namespace.Named(name).stub()))
	}
	return name
}
