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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// FieldManager owns the fields that a test writes.
const FieldManager = "test"

// An API reads, writes and waits for the resources of one cluster.
type API struct {
	// Client reads live. Its scheme is this cluster's own, and starts with the built-in kinds.
	Client client.WithWatch

	cluster string
}

// Apply applies YAML or JSON documents in order, server-side and by force, and refers to the last.
// It waits for kinds that are not served yet. A namespaced resource with no namespace goes in "default".
func (a *API) Apply(t TB, text string) Ref {
	t.Helper()
	refs := a.ApplyAll(t, text)
	if len(refs) == 0 {
		t.Fatalf("nothing to apply")
	}
	return refs[len(refs)-1]
}

// Applyf is Apply of fmt.Sprintf.
func (a *API) Applyf(t TB, format string, args ...any) Ref {
	t.Helper()
	return a.Apply(t, fmt.Sprintf(format, args...))
}

// ApplyAll is Apply, and refers to every document.
func (a *API) ApplyAll(t TB, text string) []Ref {
	t.Helper()
	refs, err := a.apply(t, text)
	must(t, err)
	return refs
}

// ApplyFile is ApplyAll of each file.
func (a *API) ApplyFile(t TB, paths ...string) []Ref {
	t.Helper()
	var refs []Ref
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		refs = append(refs, a.ApplyAll(t, string(text))...)
	}
	return refs
}

// TryApply is Apply for documents that the API server may refuse.
func (a *API) TryApply(t TB, text string) error {
	t.Helper()
	_, err := a.apply(t, text)
	return err
}

func (a *API) apply(t TB, text string) (refs []Ref, err error) {
	t.Helper()
	for _, r := range Parse(t, text) {
		Eventually(t, func() error {
			if err = a.applyOne(r.Unstructured); isUnserved(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return refs, fmt.Errorf("apply %s to %s: %w", r.Ref(), a.cluster, err)
		}
		refs = append(refs, r.Ref())
	}
	return refs, nil
}

func (a *API) applyOne(u *unstructured.Unstructured) error {
	namespaced, err := a.Client.IsObjectNamespaced(u)
	if err != nil {
		return err
	}
	if namespaced && u.GetNamespace() == "" {
		u.SetNamespace("default")
	}
	return a.Client.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(u), client.ForceOwnership)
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
func (a *API) TryGet(ref Ref) (Resource, error) {
	u := ref.stub()
	if err := a.Client.Get(context.Background(), client.ObjectKeyFromObject(u), u); err != nil {
		return Resource{u}, fmt.Errorf("get %s from %s: %w", ref, a.cluster, err)
	}
	return Resource{u}, nil
}

// Get reads a resource that must exist now.
func (a *API) Get(t TB, ref Ref) Resource {
	t.Helper()
	r, err := a.TryGet(ref)
	must(t, err)
	return r
}

// Exists reports whether the resource exists now.
func (a *API) Exists(t TB, ref Ref) bool {
	t.Helper()
	_, err := a.TryGet(ref)
	if isAbsent(err) {
		return false
	}
	must(t, err)
	return true
}

// List returns the resources of a kind in all namespaces that match a label selector, which may be empty.
func (a *API) List(t TB, kind Kind, selector string) []Resource {
	t.Helper()
	matching, err := labels.Parse(selector)
	must(t, err)
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(kind.APIVersion)
	list.SetKind(kind.Kind + "List")
	must(t, a.Client.List(context.Background(), list, client.MatchingLabelsSelector{Selector: matching}))
	resources := make([]Resource, len(list.Items))
	for i := range list.Items {
		resources[i] = Resource{&list.Items[i]}
	}
	return resources
}

// Patch sends a merge patch, written as YAML or JSON. client.FieldOwner names another manager.
func (a *API) Patch(t TB, ref Ref, patch string, opts ...client.PatchOption) Resource {
	t.Helper()
	u := ref.stub()
	must(t, a.Client.Patch(context.Background(), u, client.RawPatch(types.MergePatchType, toJSON(t, patch)), opts...))
	return Resource{u}
}

// PatchStatus is Patch for the status subresource. The patch starts at the root: "status: {…}".
func (a *API) PatchStatus(t TB, ref Ref, patch string) Resource {
	t.Helper()
	u := ref.stub()
	must(t, a.Client.Status().Patch(context.Background(), u, client.RawPatch(types.MergePatchType, toJSON(t, patch))))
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
func (a *API) Delete(t TB, ref Ref, opts ...client.DeleteOption) {
	t.Helper()
	opts = append([]client.DeleteOption{client.PropagationPolicy("Background")}, opts...)
	must(t, client.IgnoreNotFound(a.Client.Delete(context.Background(), ref.stub(), opts...)))
}
