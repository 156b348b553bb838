package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrNoKind says that the cluster does not serve a kind.
var ErrNoKind = errors.New("the kind is not served")

// Namespaces is the kind Namespace, which every cluster serves.
var Namespaces = Kind{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Name: "Namespace"}

// Kind is a kind as the cluster serves it.
type Kind struct {
	schema.GroupVersionResource
	Name       string
	Namespaced bool
	// HasStatus is true if status is a subresource, which an apply does not write.
	HasStatus bool
}

// Ref names a resource of the kind. As with kubectl, a missing namespace means "default", and one
// that the kind has no use for is dropped.
func (k Kind) Ref(namespace, name string) Ref {
	if !k.Namespaced {
		return Ref{Kind: k, Name: name}
	}
	return Ref{Kind: k, Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: name}
}

// Kinds knows what a cluster serves.
type Kinds interface {
	// Kind finds a kind in the given version.
	Kind(context.Context, schema.GroupVersionKind) (Kind, error)
	// AnyVersion finds a kind in the given version or, failing that, in another.
	AnyVersion(context.Context, schema.GroupVersionKind) (Kind, error)
	// Namespaced returns one version of each kind that can be listed in a namespace.
	Namespaced(context.Context) ([]Kind, error)
	// Invalidate drops what is known of a group version.
	Invalidate(schema.GroupVersion)
}

// mapperKinds answers from a RESTMapper.
type mapperKinds struct{ mapper meta.RESTMapper }

func (m mapperKinds) Kind(_ context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	mapping, err := m.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) {
		return Kind{}, ErrNoKind
	} else if err != nil {
		return Kind{}, err
	}
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	return Kind{GroupVersionResource: mapping.Resource, Name: gvk.Kind, Namespaced: namespaced, HasStatus: true}, nil
}

func (m mapperKinds) AnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	kind, err := m.Kind(ctx, gvk)
	if errors.Is(err, ErrNoKind) {
		return m.Kind(ctx, gvk.GroupKind().WithVersion(""))
	}
	return kind, err
}

// Namespaced finds nothing, since a RESTMapper cannot enumerate.
func (mapperKinds) Namespaced(context.Context) ([]Kind, error) { return nil, nil }

func (m mapperKinds) Invalidate(schema.GroupVersion) { meta.MaybeResetRESTMapper(m.mapper) }

type servedKind struct {
	Kind
	listable bool
}

func kindsIn(gv schema.GroupVersion, resources []metav1.APIResource) []servedKind {
	var kinds []servedKind
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		hasStatus := slices.ContainsFunc(resources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
		kinds = append(kinds, servedKind{
			Kind:     Kind{GroupVersionResource: gv.WithResource(r.Name), Name: r.Kind, Namespaced: r.Namespaced, HasStatus: hasStatus},
			listable: slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete"),
		})
	}
	return kinds
}
