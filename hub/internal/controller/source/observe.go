package source

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// An observer reads a Source's resources from the hub's caches during one reconcile, and watches their kinds.
type observer struct {
	host    *host.Host
	pollers *pollers
	watches *watches
	index   *fence.CredentialIndex
	snap    *snapshot
	// limits is nil if the Source is not confined.
	limits *confinement

	// watched are the kinds that have been read. Once readAllKinds is set, the Source needs no other watch.
	watched      sets.Set[schema.GroupVersionKind]
	readAllKinds bool
	mappings     map[schema.GroupKind]*meta.RESTMapping
	// credentials is nil until loadCredentials needs it.
	credentials fence.Credentials
}

// observeDesired pairs the revision's manifests with the resources on the hub. It leaves out kinds that
// the hub does not serve, and unserved names the first. One manifest that is refused refuses the
// revision, and err is then a *blocked.Error.
func (o *observer) observeDesired(ctx context.Context) (desired []*desiredResource, unserved *blocked.Error, err error) {
	rev := o.snap.revision
	byID := make(map[folder.ID]*resource, len(rev.resources))
	scopes := map[schema.GroupVersionKind]scope{}
	for _, res := range rev.resources {
		// This comes first, so that a confined Source cannot make the hub watch any kind that it likes.
		if err := o.limits.permitsKind(res.stated.GroupKind); err != nil {
			return nil, nil, stalled(fleet.ReasonOutsideEnvironment, res.errorf("is refused: %w", err))
		}
		gvk := res.stated.WithVersion(res.version)
		if scopes[gvk] == scopeUnknown {
			o.watch(gvk) // A kind that is not served is waited for.
			if scopes[gvk], err = scopeOf(o.host.Store, gvk); err != nil {
				return nil, nil, err
			}
		}
		if scopes[gvk] == scopeNotServed {
			if unserved == nil {
				unserved = waiting(fleet.ReasonWaitingForKind, res.errorf("waits for the hub to serve %s %s", gvk.GroupVersion(), gvk.Kind))
			}
			continue
		}
		d := &desiredResource{resource: res, id: scopes[gvk].place(res.stated, rev.namespace)}
		if other, twice := byID[d.id]; twice {
			return nil, nil, stalled(fleet.ReasonBuildFailed, res.origin.Errorf("", "%s is also defined at %s", d.id, other.origin.Position()))
		}
		byID[d.id] = res
		if err := o.observeLive(ctx, d); err != nil {
			return nil, nil, err
		}
		desired = append(desired, d)
	}
	return desired, unserved, nil
}

// observeLive sets d.live and d.heldBy, unless the confinement refuses d.
func (o *observer) observeLive(ctx context.Context, d *desiredResource) (err error) {
	if d.live, err = o.get(ctx, d.id.WithVersion(d.version), d.id); err != nil {
		return err
	}
	if len(d.reach.secrets) > 0 {
		if err := o.loadCredentials(ctx); err != nil {
			return err
		}
	}
	if err := o.limits.admits(d, o.credentials); err != nil {
		return stalled(fleet.ReasonOutsideEnvironment, err)
	}
	holder, sources := appliedBy(d.live), o.snap.sources
	i := slices.IndexFunc(sources, func(s fleet.Source) bool { return s.Name == holder })
	if i < 0 || holder == o.snap.source.Name || sources[i].DeletionTimestamp != nil {
		return nil
	}
	// The commit that brought the resource here may have taken it from there, so the holder polls again.
	if theirs := o.pollers.peek(&sources[i], o.snap.revision.found).rev; theirs == nil || theirs.failure != nil || theirs.has(d.id) {
		d.heldBy = holder
	}
	return nil
}

// leftovers are the entries of an inventory that the revision does not have.
type leftovers struct {
	// stale, sorted, are those to prune.
	stale []staleResource
	// otherSpokes are the ProviderConfigs among the rest, which may be draining.
	otherSpokes []*store.Item
	// inventory is the whole inventory, less what is gone or no longer the Source's.
	inventory inventory
}

// observeStale finds what has left the folder. cause is why the Source lets go of it.
func (o *observer) observeStale(ctx context.Context, stored inventory, cause deletion.Cause) (leftovers, error) {
	left := leftovers{inventory: maps.Clone(stored)}
	for id := range stored {
		if o.snap.revision.has(id) {
			continue
		}
		live, forget, err := o.findPrunable(ctx, id)
		if live != nil {
			left.stale = append(left.stale, newStaleResource(o.snap, id, live, cause))
		} else if err == nil && id.GroupKind == kindSpoke {
			live, err = o.find(ctx, id)
			left.otherSpokes = append(left.otherSpokes, live)
		}
		if err != nil {
			return leftovers{}, err
		}
		if forget {
			delete(left.inventory, id)
		}
	}
	slices.SortFunc(left.stale, func(a, b staleResource) int { return a.id.Compare(b.id) })
	return left, nil
}

// findPrunable returns a resource that has left the folder, if the Source may prune it. Otherwise
// forget says whether it leaves the inventory.
func (o *observer) findPrunable(ctx context.Context, id folder.ID) (live *store.Item, forget bool, err error) {
	src := o.snap.source
	if !src.Spec.Prune && src.DeletionTimestamp == nil {
		return nil, true, nil
	}
	if o.limits.permits(id) != nil {
		return nil, false, nil // Narrowing an Environment removes nothing.
	}
	if live, err = o.find(ctx, id); appliedBy(live) != src.Name {
		return nil, true, err
	}
	if id.GroupKind == kindSealedSecret {
		// A confined Source may not touch credentials that are in use.
		if err := o.loadCredentials(ctx); err != nil || refuseCredential(o.credentials, id.Namespace, id.Name) != nil {
			return nil, false, err
		}
	}
	return live, false, nil
}

// loadCredentials finds, for a confined Source, the Secrets that Sources and the ProviderConfigs of all providers use.
func (o *observer) loadCredentials(ctx context.Context) error {
	if o.credentials != nil || o.limits == nil {
		return nil
	}
	kinds, err := fence.ConfigKinds(ctx, o.host.Client)
	if err != nil {
		return fmt.Errorf("find the Secrets that ProviderConfigs use: %w", err)
	}
	all := fence.SourceCredentials(o.snap.hubNamespace, o.snap.sources...)
	for _, kind := range kinds {
		o.watch(kind)
		configs, err := o.host.Store.List(ctx, kind)
		if err != nil {
			return fmt.Errorf("find the Secrets that ProviderConfigs use: %w", err)
		}
		for secret, users := range o.index.Of(kind, configs) {
			all.Add(secret, users...)
		}
	}
	o.credentials = all
	return nil
}

// get returns nil for a resource that does not exist.
func (o *observer) get(ctx context.Context, gvk schema.GroupVersionKind, id folder.ID) (*store.Item, error) {
	o.watch(gvk)
	item, err := o.host.Store.Get(ctx, gvk, types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read %s: %w", id, err)
	}
	return item, nil
}

// find is get in the kind's preferred version, since an inventory has no versions.
func (o *observer) find(ctx context.Context, id folder.ID) (_ *store.Item, err error) {
	mapping, known := o.mappings[id.GroupKind]
	if !known {
		if mapping, err = o.host.Client.RESTMapper().RESTMapping(id.GroupKind); err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("look up %s: %w", id.GroupKind, err)
		}
		o.mappings[id.GroupKind] = mapping
	}
	if mapping == nil {
		return nil, nil
	}
	return o.get(ctx, mapping.GroupVersionKind, id)
}

func (o *observer) watch(gvk schema.GroupVersionKind) {
	o.watched.Insert(gvk)
	o.watches.start(gvk)
}

type scope int

const (
	scopeUnknown scope = iota
	scopeNotServed
	scopeCluster
	scopeNamespace
)

func scopeOf(s *store.Store, gvk schema.GroupVersionKind) (scope, error) {
	switch namespaced, err := s.Namespaced(gvk); {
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

// watches wake one Source at changes to the kinds that its reconciles read.
type watches struct {
	ctx     context.Context
	store   *store.Store
	source  string
	changed func()
	stop    map[schema.GroupVersionKind]context.CancelFunc
}

func (w *watches) start(gvk schema.GroupVersionKind) {
	if w.stop[gvk] != nil {
		return
	}
	if w.stop == nil {
		w.stop = map[schema.GroupVersionKind]context.CancelFunc{}
	}
	ctx, stop := context.WithCancel(w.ctx)
	w.stop[gvk] = stop
	w.store.Subscribe(ctx, gvk, store.Watcher{
		Listed: w.changed,
		Changed: func(before, after *store.Item) {
			// A ProviderConfig may name another Secret, and a deletion may make way for this Source.
			configured := gvk.Kind == kindProviderConfig && (before == nil || after != nil && before.Generation != after.Generation)
			if configured || after == nil || appliedBy(before) == w.source || appliedBy(after) == w.source {
				w.changed()
			}
		},
	})
}

func (w *watches) keepOnly(kinds sets.Set[schema.GroupVersionKind]) {
	for gvk, stop := range w.stop {
		if !kinds.Has(gvk) {
			stop()
			delete(w.stop, gvk)
		}
	}
}
