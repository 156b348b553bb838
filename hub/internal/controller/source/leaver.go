package source

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/crds"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A leaver is a resource that the Source applied, and that its folder no longer has.
type leaver struct {
	id   folder.ID
	live *store.Item
	// facts are those that take no request to find out, and no wait.
	facts deletion.Facts
	// heir names the Source whose folder has it now.
	heir string
}

// fate is what becomes of the leaver, given what facts leaves open.
func (l *leaver) fate(replacing, holdsData bool) deletion.Fate {
	f := l.facts
	f.Wanted, f.Replacing, f.HoldsData = f.Wanted || l.heir != "", replacing, holdsData
	return deletion.Decide(f)
}

// unclaimed reports whether another Source could still turn out to want the leaver.
func (l *leaver) unclaimed() bool { return l.heir == "" && l.live.DeletionTimestamp == nil }

// spared reports whether the leaver stays, whatever it holds.
func (l *leaver) spared() bool { return l.fate(false, false) != deletion.Deleted }

// doomed reports whether the leaver is to be deleted, unless it holds data, and that has not begun.
func (l *leaver) doomed() bool { return l.unclaimed() && !l.spared() && prunedBy(l.live) == "" }

func those(leavers []*leaver, match func(*leaver) bool) []*leaver {
	return slices.DeleteFunc(slices.Clone(leavers), func(l *leaver) bool { return !match(l) })
}

func doomedOf(leavers []*leaver) []*leaver { return those(leavers, (*leaver).doomed) }

// findLeavers also drops from the inventory what is gone, or is no longer this Source's. cause is
// why the Source lets go.
func (p *pass) findLeavers(ctx context.Context, cause deletion.Cause) ([]*leaver, error) {
	var leavers []*leaver
	kinds := map[schema.GroupKind]*meta.RESTMapping{}
	for id := range p.inventory {
		if p.rev.has(id) {
			continue
		}
		if !p.src.Spec.Prune && p.src.DeletionTimestamp == nil {
			delete(p.next, id)
			continue
		}
		if p.limits.permits(id) != nil {
			continue // narrowing an Environment removes nothing
		}
		live, err := p.find(ctx, id, kinds)
		if err != nil {
			return nil, err
		}
		if holderOf(live) != p.src.Name {
			delete(p.next, id)
			continue
		}
		if id.GroupKind == kindSealedSecret {
			if err := p.loadSecretUsers(ctx); err != nil {
				return nil, err
			}
			if p.users.guards(id.Namespace, id.Name) != nil {
				continue // a confined Source may not touch credentials that are in use
			}
		}
		leavers = append(leavers, &leaver{id: id, live: live, facts: p.factsOf(id, live, cause)})
	}
	slices.SortFunc(leavers, func(a, b *leaver) int { return a.id.Compare(b.id) })
	return leavers, nil
}

func (p *pass) factsOf(id folder.ID, live *store.Item, cause deletion.Cause) deletion.Facts {
	switch {
	case cause.Orphans():
	case p.isHolder(id.GroupKind):
		cause = deletion.ByName // Its own controller decides for what is below it.
	default:
		cause = deletion.LeftFolder
	}
	return deletion.Facts{
		Cause:        cause,
		Wanted:       isComposed(live),
		OrphanPolicy: live.Annotations[fleet.AnnotationPrune] == "Disabled" || isInstalled(id, p.Namespace),
		Origin:       removal.OriginOf(live),
		Owned:        removal.Owns(p.src, live),
		DeleteData:   p.environments.Named(p.src.Spec.Environment).DeletesData(),
	}
}

// isInstalled reports whether the hub makes a resource for itself when it starts.
func isInstalled(id folder.ID, hubNamespace string) bool {
	return id.GroupKind == kindNamespace && id.Name == hubNamespace || id.GroupKind == kindCRD && installedCRDs().Has(id.Name)
}

var installedCRDs = sync.OnceValue(func() sets.Set[string] {
	all, _ := crds.All() // The hub does not start unless they can be read.
	names := sets.New[string]()
	for _, crd := range all {
		names.Insert(crd.Name)
	}
	return names
})

// find reads a resource in its kind's preferred version. kinds remembers those.
func (p *pass) find(ctx context.Context, id folder.ID, kinds map[schema.GroupKind]*meta.RESTMapping) (*store.Item, error) {
	mapping, known := kinds[id.GroupKind]
	if !known {
		var err error
		if mapping, err = p.Client.RESTMapper().RESTMapping(id.GroupKind); err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("look up %s: %w", id.GroupKind, err)
		}
		kinds[id.GroupKind] = mapping
	}
	if mapping == nil {
		return nil, nil
	}
	p.watch(mapping.GroupVersionKind)
	return p.get(ctx, mapping.GroupVersionKind, id)
}
