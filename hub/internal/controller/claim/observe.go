package claim

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A snapshot is a claim and its composites. Writes put their replies into it, so that the status
// describes the hub as the reconcile leaves it.
type snapshot struct {
	kind   xr.Kind
	claim  *unstructured.Unstructured
	copies *copySet
	now    time.Time
	// fleetVersion is the fleet's version from before any Environment or spoke was read.
	fleetVersion uint64
}

func (s *snapshot) key() types.NamespacedName { return client.ObjectKeyFromObject(s.claim) }

// An observer reads what the decisions need, from caches.
type observer struct {
	xrd   *apiextensionsv1.CompositeResourceDefinition
	cache client.Reader
	store *store.Store
	// configs watches EnvironmentConfigs and their revisions, once a copy has pinned one.
	configs *watched.Set
	fleet   *fleet
	index   *index
}

// getItem returns a resource from the store, or nil if there is none.
func getItem(ctx context.Context, from *store.Store, kind schema.GroupVersionKind, key types.NamespacedName) (*store.Item, error) {
	item, err := from.Get(ctx, kind, key)
	if err == nil || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return item, nil
	}
	return nil, fmt.Errorf("get %s %s: %w", kind.Kind, key.Name, err)
}

// readComposite parses a composite from the store. The caller has decoded it into u.
func readComposite(kind xr.Kind, item *store.Item, u *unstructured.Unstructured) (*composite, error) {
	c, err := parseComposite(kind, u)
	if err == nil {
		c.item, c.decode = item, item.Unstructured
	}
	return c, err
}

// snapshot finds the composites that are bound to the claim.
func (o *observer) snapshot(ctx context.Context, kind xr.Kind, claim *store.Item, mem *memory) (*snapshot, error) {
	s := &snapshot{kind: kind, claim: claim.Unstructured(), now: time.Now(), fleetVersion: o.fleet.version.Load()}
	candidates, named := o.index.composites(claim.Key()), compositeKey(xr.ResourceRef(s.claim))
	for key := range mem.composites {
		candidates.Insert(key)
	}
	if named.Name != "" {
		candidates.Insert(named)
	}
	bound := make([]*composite, 0, len(candidates))
	for key := range candidates {
		item, err := getItem(ctx, o.store, kind.Composite, key)
		if err != nil {
			return nil, err
		} else if item == nil {
			continue
		}
		// Until a composite is adopted, its binding depends on the claim as well.
		c := mem.composites[key]
		if c == nil || !c.adopted || c.spokePending || c.item.ResourceVersion != item.ResourceVersion {
			u := item.Unstructured()
			if !xr.Binds(s.claim, u) {
				continue
			}
			if c, err = readComposite(kind, item, u); err != nil {
				return nil, err
			}
		}
		bound = append(bound, c)
	}
	s.copies = newCopySet(named, bound...)
	mem.composites = s.copies.byKey // They share the map, so the memory gets what this reconcile creates.
	return s, nil
}

// addUnboundComposite adds to the copies the composite that spec.resourceRef names, if that is not
// bound yet and the claim may take it.
func (o *observer) addUnboundComposite(ctx context.Context, s *snapshot) error {
	key := s.copies.primaryKey
	if key.Name == "" || s.copies.byKey[key] != nil {
		return nil
	}
	item, err := getItem(ctx, o.store, s.kind.Composite, key)
	if item == nil {
		return err
	}
	fenced, err := fence.Active(ctx, o.cache)
	if err != nil {
		return err
	}
	u := item.Unstructured()
	if err := checkUnbound(s.claim, u, fenced, len(s.copies.list) > 0); err != nil {
		return err
	}
	c, err := readComposite(s.kind, item, u)
	if err == nil {
		s.copies.put(c)
	}
	return err
}

// compositions returns those to select from, which are none for a claim that names its own.
func (o *observer) compositions(ctx context.Context, claim *unstructured.Unstructured) ([]apiextensionsv1.Composition, error) {
	var all apiextensionsv1.CompositionList
	if field.Text(claim.Object, "spec", "compositionRef", "name") == "" {
		if err := o.cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list Compositions: %w", err)
		}
	}
	return all.Items, nil
}

// offer reads what an Environment with a rollout policy answers to the request.
func (o *observer) offer(ctx context.Context, gates revisions.Gates, q revisionRequest) (offer revisionOffer, err error) {
	offer.current, offer.fallsBack = gates.Ledger[q.composition].Current, gates.FallsBack(q.composition)
	if _, offer.known = gates.Ledger[q.composition]; !offer.known {
		return offer, nil
	}
	if q.named == "" {
		offer.best, err = gates.Choose(ctx, q.composition, q.selector, q.running)
		return offer, err
	}
	named := &apiextensionsv1.CompositionRevision{}
	err = o.cache.Get(ctx, client.ObjectKey{Name: q.named}, named, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return offer, fmt.Errorf("get CompositionRevision %s: %w", q.named, err)
	}
	offer.namedExists, offer.namedAdmitted = err == nil, gates.Admits(q.composition, named, q.running)
	return offer, nil
}

// spokes returns the spokes if the claim is placed, and records which of their changes are to queue it.
// That is recorded first, so that no change falls between it and the read.
func (o *observer) spokes(ctx context.Context, claim types.NamespacedName, placed bool, rules *placement.Rules) ([]placement.Spoke, error) {
	dependency := noSpokes
	if placed && rules.NeedsCapacity() {
		dependency = spokeCapacity
	} else if placed {
		dependency = spokeStates
	}
	if o.index.with(claim, func(e *entry) { e.spokes = dependency }); !placed {
		return nil, nil
	}
	return o.fleet.spokes(ctx)
}

// read is a descendants.Reader.
func (o *observer) read(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
	item, err := getItem(ctx, o.store, kind, key)
	if item == nil {
		return nil, err
	}
	return item.Unstructured(), nil
}

// A fleet reads Environments and spokes for all the claims of a kind. What it returns is shared, and
// must not be changed.
type fleet struct {
	cache client.Reader
	// lanes maps a namespace to its Environment's name, after a slash so that it is no namespace's.
	lanes atomic.Pointer[map[string]string]
	// version counts the changes of Environments' specs and of spokes.
	version atomic.Uint64

	mu sync.Mutex
	// sorted is nil until the spokes are next needed.
	sorted []placement.Spoke
}

func (f *fleet) environments(ctx context.Context) (fleetv1alpha1.Environments, error) {
	var list fleetv1alpha1.EnvironmentList
	if err := f.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Environments: %w", err)
	}
	if f.lanes.Load() == nil {
		lanes := map[string]string{}
		for i := range list.Items {
			for _, namespace := range list.Items[i].ClaimNamespaces() {
				lanes[namespace] = "/" + list.Items[i].Name
			}
		}
		f.lanes.Store(&lanes)
	}
	return list.Items, nil
}

// lane returns a claim's lane in the fair queue: its Environment, or its namespace if that is in none.
func (f *fleet) lane(key types.NamespacedName) string {
	if lanes := f.lanes.Load(); lanes != nil && (*lanes)[key.Namespace] != "" {
		return (*lanes)[key.Namespace]
	}
	return key.Namespace
}

func (f *fleet) environmentsChanged() {
	f.lanes.Store(nil)
	f.version.Add(1)
}

func (f *fleet) spokes(ctx context.Context) ([]placement.Spoke, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sorted == nil {
		var list kubernetesv1alpha1.ProviderConfigList
		if err := f.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list ProviderConfigs: %w", err)
		}
		f.sorted = placement.SpokesOf(list.Items)
	}
	return f.sorted, nil
}

func (f *fleet) spokesChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sorted = nil
	f.version.Add(1)
}
