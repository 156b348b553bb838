package source

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
)

// An entry is one of the folder's resources, and what the hub has of it.
type entry struct {
	*resource
	id folder.ID
	// live is nil if the hub has no such resource.
	live *store.Item
	// heldBy names another Source that has applied it and still wants it.
	heldBy string
	*memo
}

// observe pairs the revision's resources with those on the hub, and leaves out kinds that the hub
// does not serve. One resource that is refused refuses the revision.
func (p *pass) observe(ctx context.Context) ([]*entry, *failure, error) {
	entries := make([]*entry, 0, len(p.rev.resources))
	byID := make(map[folder.ID]*resource, len(p.rev.resources))
	scopes := map[schema.GroupVersionKind]scope{}
	for _, res := range p.rev.resources {
		if err := p.limits.permitsKind(res.stated.GroupKind); err != nil {
			return nil, &failure{fleet.ReasonOutsideEnvironment, res.errorf("is refused: %w", err)}, nil
		}
		gvk := res.stated.WithVersion(res.version)
		if scopes[gvk] == scopeUnknown {
			var err error
			if scopes[gvk], err = p.scopeOf(gvk); err != nil {
				return nil, nil, err
			}
			if scopes[gvk] == scopeNotServed {
				p.fail(&failure{fleet.ReasonWaitingForKind, res.errorf("waits for the hub to serve %s %s", gvk.GroupVersion(), gvk.Kind)})
			}
		}
		if scopes[gvk] == scopeNotServed {
			continue
		}
		e := &entry{resource: res, id: scopes[gvk].place(res.stated, p.rev.namespace)}
		if other, twice := byID[e.id]; twice {
			return nil, &failure{fleet.ReasonBuildFailed, res.origin.Errorf("", "%s is also defined at %s", e.id, other.origin.Position())}, nil
		}
		byID[e.id] = res
		if refusal, err := p.inspect(ctx, gvk, e); refusal != nil || err != nil {
			return nil, refusal, err
		}
		entries = append(entries, e)
	}
	p.recall(entries)
	return entries, nil, nil
}

func (p *pass) inspect(ctx context.Context, gvk schema.GroupVersionKind, e *entry) (*failure, error) {
	var err error
	if e.live, err = p.get(ctx, gvk, e.id); err != nil {
		return nil, err
	}
	if len(e.reach.secrets) > 0 {
		if err := p.loadSecretUsers(ctx); err != nil {
			return nil, err
		}
	}
	var live metav1.Object
	if e.live != nil {
		live = e.live
	}
	if refusal := p.limits.admits(e.resource, e.id, live, p.users); refusal != nil {
		return &failure{fleet.ReasonOutsideEnvironment, refusal}, nil
	}
	if holder := holderOf(e.live); holder != p.src.Name && p.stillWants(holder, e.id) {
		e.heldBy = holder
	}
	return nil, nil
}

// stillWants reports whether the Source of that name may have the resource in its folder.
func (p *pass) stillWants(name string, id folder.ID) bool {
	i := slices.IndexFunc(p.sources, func(s fleet.Source) bool { return s.Name == name })
	if i < 0 || p.sources[i].DeletionTimestamp != nil {
		return false
	}
	// The commit that brought the resource here may have taken it from there.
	rev := p.pollers.peek(&p.sources[i], p.rev.found).rev
	return rev == nil || rev.failure != nil || rev.has(id)
}

// get returns nil for a resource that does not exist.
func (p *pass) get(ctx context.Context, gvk schema.GroupVersionKind, id folder.ID) (*store.Item, error) {
	item, err := p.Store.Get(ctx, gvk, types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read %s: %w", id, err)
	}
	return item, nil
}

type scope int

const (
	scopeUnknown scope = iota
	scopeNotServed
	scopeCluster
	scopeNamespace
)

// scopeOf also watches the kind, or waits for it.
func (p *pass) scopeOf(gvk schema.GroupVersionKind) (scope, error) {
	p.watch(gvk)
	switch namespaced, err := p.Store.Namespaced(gvk); {
	case meta.IsNoMatchError(err):
		return scopeNotServed, nil
	case err != nil:
		return scopeUnknown, fmt.Errorf("look up %s: %w", gvk.GroupKind(), err)
	case namespaced:
		return scopeNamespace, nil
	}
	return scopeCluster, nil
}

// place gives a stated ID the namespace that it has on the hub.
func (s scope) place(id folder.ID, namespace string) folder.ID {
	if s == scopeCluster {
		id.Namespace = ""
	} else if id.Namespace == "" {
		id.Namespace = namespace
	}
	return id
}
