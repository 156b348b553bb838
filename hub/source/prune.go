package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/store"
	"github.com/axle-hub/axle/internal/folder"
)

const (
	// sizeable is the number of resources from which pruning more than half needs a confirmation.
	sizeable  = 10
	maxListed = 50
)

// A leaver is a resource that the Source applied, and that its folder no longer has.
type leaver struct {
	id   folder.ID
	live *store.Item
	// heir names the Source whose folder has it now.
	heir string
}

func (l *leaver) doomed() bool { return l.heir == "" && l.live.DeletionTimestamp == nil }

// findLeavers also drops from the inventory what is gone, or is no longer this Source's.
func (p *pass) findLeavers(ctx context.Context) ([]*leaver, error) {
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
		if kept, err := p.isKept(ctx, id, live); err != nil {
			return nil, err
		} else if !kept {
			leavers = append(leavers, &leaver{id: id, live: live})
		}
	}
	slices.SortFunc(leavers, func(a, b *leaver) int { return a.id.Compare(b.id) })
	return leavers, nil
}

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

// isKept reports whether a resource stays although it has left the folder.
func (p *pass) isKept(ctx context.Context, id folder.ID, live *store.Item) (bool, error) {
	if id.GroupKind == kindSealedSecret {
		if err := p.loadSecretUsers(ctx); err != nil || p.users.guards(id.Namespace, id.Name) != nil {
			return true, err
		}
	}
	return live.Annotations[fleet.AnnotationPrune] == "Disabled" || id.GroupKind == kindNamespace && id.Name == p.Namespace, nil
}

func (p *pass) confirmed() bool { return p.src.Annotations[fleet.AnnotationConfirmed] == p.rev.id }

// suspicious reports whether deleting so many of a Source's resources looks like an accident.
func suspicious(doomed, owned, wanted int) bool {
	return doomed > 0 && (wanted == 0 || owned >= sizeable && 2*doomed > owned)
}

// awaitsConfirmation holds back the whole of a revision that would prune suspiciously much.
func (p *pass) awaitsConfirmation(entries []*entry, leavers []*leaver) bool {
	owned := len(leavers)
	for _, e := range entries {
		if holderOf(e.live) == p.src.Name {
			owned++
		}
	}
	tooMany := func() bool { return suspicious(len(doomedOf(leavers)), owned, len(p.rev.resources)) }
	if p.confirmed() || !tooMany() {
		return false
	}
	if !p.findHeirs(leavers) {
		return true
	}
	if !tooMany() {
		return false
	}
	switch {
	case p.rev.missing:
		p.askConfirmation(leavers, fmt.Sprintf("commit %.7s has no folder %s", p.rev.commit, p.src.Spec.Path))
	case len(p.rev.resources) == 0:
		p.askConfirmation(leavers, fmt.Sprintf("the folder is empty at commit %.7s", p.rev.commit))
	default:
		p.askConfirmation(leavers, fmt.Sprintf("commit %.7s drops more than half of %d resources", p.rev.commit, owned))
	}
	return true
}

func doomedOf(leavers []*leaver) []*leaver {
	return slices.DeleteFunc(slices.Clone(leavers), func(l *leaver) bool { return !l.doomed() })
}

func (p *pass) askConfirmation(leavers []*leaver, why string) {
	doomed := doomedOf(leavers)
	p.pending = &fleet.PendingPrune{ID: p.rev.id, Count: int32(len(doomed))} // an inventory is far smaller
	for _, l := range doomed[:min(len(doomed), maxListed)] {
		p.pending.Resources = append(p.pending.Resources, l.id.String())
	}
	p.failure = failf(fleet.ReasonConfirmationRequired, "%s: `axle source confirm %s` deletes %d", why, p.src.Name, len(doomed))
}

// prune deletes the leavers that no other Source wants. A stage is gone before the one under it is
// touched, so that claims can still reach their spokes while they are deleted.
func (p *pass) prune(ctx context.Context, leavers []*leaver) error {
	if !p.findHeirs(leavers) {
		return nil
	}
	for s := stageCount - 1; s >= 0; s-- {
		var batch []*leaver
		var awaited *leaver
		for _, l := range leavers {
			switch {
			case stageOf(l.id.GroupKind) != s:
			case l.heir != "":
				p.fail(failf(fleet.ReasonPruning, "%s waits for Source %s to take it over", l.id, l.heir))
			case l.doomed() && p.isOccupied(l):
			case l.doomed():
				batch = append(batch, l)
				fallthrough
			default:
				awaited = cmp.Or(awaited, l)
			}
		}
		if awaited != nil {
			p.fail(failf(fleet.ReasonPruning, "%s is being deleted", awaited.id))
			p.passing = p.passing || len(batch) > 0
			return p.deleteAll(ctx, batch)
		}
	}
	return nil
}

// isOccupied reports whether deleting a Namespace or CRD would take a Source's resource with it.
func (p *pass) isOccupied(l *leaver) bool {
	if stageOf(l.id.GroupKind) != stageContainers {
		return false
	}
	inside := func(id folder.ID) bool { return id.Namespace == l.id.Name }
	if l.id.GroupKind == kindCRD {
		kind, _ := child(l.live.Unstructured().Object, "spec", "names")["kind"].(string)
		_, group, _ := strings.Cut(l.id.Name, ".")
		inside = func(id folder.ID) bool { return id.Group == group && id.Kind == kind }
	}
	for i := range p.sources {
		name, held := p.sources[i].Name, p.next
		if name != p.src.Name {
			held, _ = decodeInventory(p.sources[i].Annotations[annotationInventory]) // that Source reports the damage
		}
		ids := held.sorted()
		if n := slices.IndexFunc(ids, inside); n >= 0 {
			if p.src.DeletionTimestamp == nil { // a deleted Source leaves it behind
				p.fail(failf(fleet.ReasonPruning, "%s is not deleted while it holds %s of Source %s", l.id, ids[n], name))
			}
			return true
		}
	}
	return false
}

func (p *pass) deleteAll(ctx context.Context, batch []*leaver) error {
	if len(batch) == 0 {
		return nil
	}
	if current, err := p.sourcesAreCurrent(ctx); err != nil || !current {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(parallelWrites)
	for _, l := range batch {
		writers.Go(func() error {
			if err := p.Store.Delete(ctx, l.live); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete %s: %v", l.id, err) //nolint:errorlint // a conflict here is not one on the Source
			}
			countChange(p.src.Spec.Environment, actionPrune)
			log.FromContext(ctx).Info("Pruned", "resource", l.id.String(), "commit", p.rev.commit)
			return nil
		})
	}
	return writers.Wait()
}
