package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

// A reference names a resource on the hub or, with a spoke, on that.
type reference struct{ spoke, apiVersion, kindName, namespace, name string }

func (r reference) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.apiVersion, r.kindName)
}

func (r reference) kind() schema.GroupKind { return r.gvk().GroupKind() }

func referencesIn(list []any) (refs []reference) {
	for _, item := range list {
		text := func(name string) string { return field.Text(item, name) }
		if text("name") != "" {
			refs = append(refs, reference{text("spoke"), text("apiVersion"), text("kind"), text("namespace"), text("name")})
		}
	}
	return refs
}

// recorded returns the references in one of the hub's annotations.
func recorded(u *unstructured.Unstructured, annotation string) []reference {
	var list []any
	_ = json.Unmarshal([]byte(u.GetAnnotations()[annotation]), &list) // Without the annotation, there are none.
	return referencesIn(list)
}

// referentsOf returns the resources that may have an Object's reference finalizer.
func referentsOf(object *unstructured.Unstructured) []reference {
	return recorded(object, keys.AnnotationReferents)
}

// targetsOf returns an Object's resources on its spokes, the current one last.
func targetsOf(object *unstructured.Unstructured) []reference {
	return recorded(object, keys.AnnotationTargets)
}

// secretsOf returns the Secrets of a spoke's ProviderConfig, and none for any other kind.
func secretsOf(u *unstructured.Unstructured) (refs []reference) {
	var config spokev1.ProviderConfig
	if u.GroupVersionKind() != spokev1.GroupVersion.WithKind("ProviderConfig") || decode(u, &config) != nil {
		return nil
	}
	for _, secret := range config.Secrets() {
		refs = append(refs, reference{apiVersion: "v1", kindName: "Secret", namespace: secret.Namespace, name: secret.Name})
	}
	return refs
}

func (c *cluster) crdOf(kind schema.GroupKind) *extv1.CustomResourceDefinition {
	i := slices.IndexFunc(c.crds, func(crd extv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind
	})
	if i < 0 {
		return nil
	}
	return &c.crds[i]
}

// lookUp returns those of the hub's resources that exist, each once.
func (c *cluster) lookUp(ctx context.Context, refs []reference) (found []*unstructured.Unstructured, _ error) {
	seen := map[reference]bool{}
	for _, ref := range refs {
		if seen[ref] {
			continue
		}
		seen[ref] = true
		u := &unstructured.Unstructured{}
		u.SetGroupVersionKind(ref.gvk())
		switch err := c.client.Get(ctx, client.ObjectKey{Namespace: ref.namespace, Name: ref.name}, u); {
		case err == nil:
			found = append(found, u)
		case !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
			return nil, fmt.Errorf("read %s %s: %w", ref.kindName, ref.name, err)
		}
	}
	return found, nil
}
