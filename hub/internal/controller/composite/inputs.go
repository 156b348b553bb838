package composite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/render"
)

// sources is a render's view of the hub. Whatever it reads wakes the composite when it changes.
type sources struct{ *turn }

// Resources implements render.Lookup. The fence refuses a foreign resource that is asked for by
// name, and hides one from a search by labels.
func (s sources) Resources(ctx context.Context, selector render.Selector) ([]*unstructured.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
	items, err := s.find(ctx, kind, selector)
	if err = ignoreNotServed(err); err != nil {
		s.mayRecover = true
		return nil, err
	}
	var found []*unstructured.Unstructured
	if s.pins != nil && kind.GroupKind() == revisions.ConfigKind.GroupKind() {
		if found, items, err = s.pins.environmentConfigs(ctx, selector, items); err != nil {
			s.mayRecover = true
			return nil, err
		}
	}
	for _, item := range items {
		err := s.pass.Read(ctx, lineage.To(kind, item))
		if fence.IsRefused(err) && selector.Name == "" {
			continue
		} else if err != nil {
			s.mayRecover = true
			return nil, err
		}
		u, err := s.observable(item.Unstructured())
		if err != nil {
			return nil, err
		}
		if kind == secretKind {
			if _, err := s.secret(ctx, client.ObjectKeyFromObject(u)); err != nil {
				return nil, err
			}
		}
		found = append(found, u)
	}
	return found, nil
}

func (s sources) find(ctx context.Context, kind schema.GroupVersionKind, selector render.Selector) ([]*store.Item, error) {
	whole := lineage.ID{GroupKind: kind.GroupKind()}
	namespaced, err := s.resources.Namespaced(kind)
	if err != nil {
		s.waiting.Add(s.ref.ID(), whole)
		if namespaced, err = s.resources.Namespaced(kind); err != nil {
			return nil, err
		}
	}
	if !namespaced {
		selector.Namespace = ""
	}
	if selector.Name != "" {
		ref := lineage.Ref{GroupVersionKind: kind, Namespace: selector.Namespace, Name: selector.Name}
		s.waiting.Add(s.ref.ID(), ref.ID())
		item, err := s.resources.Get(ctx, ref)
		if item == nil {
			return nil, err
		}
		return []*store.Item{item}, nil
	}
	s.waiting.Add(s.ref.ID(), whole)
	all, err := s.resources.List(ctx, kind)
	wanted := labels.SelectorFromValidatedSet(selector.Labels)
	all = slices.DeleteFunc(all, func(item *store.Item) bool {
		return !wanted.Matches(labels.Set(item.GetLabels())) || (selector.Namespace != "" && item.GetNamespace() != selector.Namespace)
	})
	slices.SortFunc(all, func(a, b *store.Item) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all, err
}

// Secret implements render.Secrets. The fence does not apply: the Composition's author names a
// step's credentials, and no claim can.
func (s sources) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	secret, err := s.secret(ctx, client.ObjectKey{Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, fmt.Errorf("there is no Secret %s/%s", namespace, name)
	}
	return secret.Data, nil
}

// RunFunction implements render.Functions.
func (s sources) RunFunction(ctx context.Context, name string, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	s.waiting.Add(s.ref.ID(), lineage.ID{GroupKind: functionKind, Name: name})
	rsp, err := s.functions.RunFunction(ctx, name, req)
	s.mayRecover = s.mayRecover || !errors.Is(err, render.ErrUnknownFunction) && !errors.As(err, new(render.AliasError))
	return rsp, err
}
