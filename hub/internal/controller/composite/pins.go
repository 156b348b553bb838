package composite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// admissionRecheck paces the wait for a new Composition's first revision to enter an Environment.
const admissionRecheck = time.Second

// A pinner keeps the inputs of a composite under a rollout still. The first time that a render looks up
// EnvironmentConfigs, or a nested composite its revision, the result is recorded as a Pin, and later
// renders get the same. The Pins are on the top composite, and reach the nested ones in spec.fleet.
// A rollout moves the composite on by taking them off.
type pinner struct {
	read  *reader
	store *store.Store
	// next is the composite as it will be saved, and top the outermost one, which may be the same.
	next, top   *unstructured.Unstructured
	record      xr.Record
	environment *fleetv1.Environment
	// behind is set for a nested composite that has yet to get the change that the top has.
	behind bool

	// recorded are the Pins that hold, and added those that save has yet to judge.
	recorded fleetv1.Pins
	added    []newPin
	// liveConfigs holds the configs that the render has read as they are now, by the name of that revision.
	liveConfigs map[string]*store.Item
}

type newPin struct {
	fleetv1.Pin
	// public is set if the lookup is known to hold no secret value.
	public bool
}

// isKept reports whether the Pin is recorded. result is nil for a render that failed. That pins nothing
// unless the change is on trial, where the Pins tell what was tried. So a claim that came before its
// config gets it as soon as it exists.
func (n newPin) isKept(result *render.Result, onTrial bool) bool {
	if result == nil {
		return n.public && onTrial
	}
	return n.public || !result.Withheld
}

// newPinner returns nil for a composite that no rollout governs.
func newPinner(ctx context.Context, h *host.Host, read *reader, c composite, next *unstructured.Unstructured) (*pinner, error) {
	change := field.Text(c.object.Object, "spec", "fleet", "change")
	if change == "" || !read.kinds.hasFleet(c.ref.GroupKind()) {
		return nil, nil
	}
	ancestry, err := h.Causes.AncestryOf(ctx, c.item)
	if err != nil {
		return nil, err
	}
	p := &pinner{
		read: read, store: h.Store, next: next, top: next, environment: ancestry.Environment,
		recorded: xr.PinsOf(c.object), liveConfigs: map[string]*store.Item{},
	}
	if xr.Nested(c.object) {
		p.top = ancestry.Top.Unstructured()
		if p.behind = field.Text(p.top.Object, "spec", "fleet", "change") != change; !p.behind {
			p.recorded = p.recorded.With(xr.PinsOf(p.top)...)
		}
	}
	record, err := xr.ReadRecord(p.top)
	if err != nil {
		return nil, stalledf("%w", err)
	} else if record == nil || p.environment == nil || p.environment.Spec.Rollout == nil {
		return nil, nil
	}
	p.record = *record
	return p, nil
}

// pin returns the Pin of a lookup. If there is none, it makes one from the revisions that resolve returns.
func (p *pinner) pin(lookup fleetv1.Pin, public bool, resolve func() ([]string, error)) (_ fleetv1.Pin, err error) {
	if pin, known := p.recorded.Find(lookup); known {
		return pin, nil
	} else if p.behind {
		return pin, waitSilently(transientDelay, errors.New("waiting for the change that its parent has"))
	}
	// A render may make the same lookup twice.
	if i := slices.IndexFunc(p.added, func(pin newPin) bool { return pin.Key() == lookup.Key() }); i >= 0 {
		return p.added[i].Pin, nil
	}
	if lookup.Revisions, err = resolve(); err == nil {
		p.added = append(p.added, newPin{lookup, public})
	}
	return lookup, err
}

// revision returns the CompositionRevision for a nested composite that would otherwise take the newest.
func (p *pinner) revision(ctx context.Context, composition string, selector map[string]string, running string) (_ *v1.CompositionRevision, err error) {
	choose := func() ([]string, error) {
		ledger, err := revisions.ReadLedger(p.environment)
		if err != nil {
			return nil, err
		}
		admitted := revisions.Gates{Cache: p.read.cache, Policy: p.environment.Spec.Rollout, Ledger: ledger, Created: p.record.Created}
		name, err := admitted.ChooseNested(ctx, composition, selector, running)
		if err == nil && name == "" {
			err = blocked.WaitingUpTo(admissionRecheck, "waiting for a revision of Composition %s to enter Environment %s", composition, p.environment.Name)
		}
		return []string{name}, err
	}
	pin := fleetv1.Pin{Kind: fleetv1.PinComposition, Name: composition, MatchLabels: selector}
	if updatesManually(p.next) {
		pin.Revisions, err = choose() // It stays on its first revision without a Pin.
	} else {
		pin, err = p.pin(pin, true, choose)
	}
	if err != nil {
		return nil, err
	} else if len(pin.Revisions) != 1 {
		return nil, stalledf("spec.fleet.pins must name one revision of Composition %s", composition)
	}
	return p.read.revision(ctx, pin.Revisions[0])
}

// environmentConfigs replaces the configs that a selector finds now with those that it is pinned to.
// It also returns the ones that no Pin covers.
func (p *pinner) environmentConfigs(ctx context.Context, selector render.Selector, selected []*store.Item) (pinned []*unstructured.Unstructured, others []*store.Item, _ error) {
	lookup := fleetv1.Pin{Kind: fleetv1.PinEnvironmentConfig, Name: selector.Name}
	if selector.Name == "" {
		lookup.MatchLabels = selector.Labels
	}
	pin, err := p.pin(lookup, selector.Public, func() ([]string, error) { return revisions.PinnedNames(selected), nil })
	if err != nil {
		return nil, nil, err
	}
	for _, item := range selected {
		if xr.Pinnable(item) {
			p.liveConfigs[revisions.RevisionName(item)] = item
		} else {
			others = append(others, item)
		}
	}
	configs := revisions.Configs{Resources: p.read.resources}
	for _, name := range pin.Revisions {
		p.read.dependOn(lineage.ID{GroupKind: xr.ConfigRevisionKind.GroupKind(), Name: name})
		config, err := configs.Content(ctx, name, selected)
		if err != nil {
			return nil, nil, err
		}
		pinned = append(pinned, config)
	}
	return pinned, others, nil
}

// storeConfigRevisions stores the present state of each pinned config, which renders will need after its next edit.
func (p *pinner) storeConfigRevisions(ctx context.Context) error {
	for _, name := range p.recorded.Revisions(fleetv1.PinEnvironmentConfig) {
		config := p.liveConfigs[name]
		if config == nil {
			continue
		}
		stored, err := p.read.resources.Get(ctx, lineage.Ref{GroupVersionKind: xr.ConfigRevisionKind, Name: name})
		if stored == nil && err == nil {
			_, err = p.store.Create(ctx, xr.ConfigRevision(config.Unstructured()), fieldManager)
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("keep the state of EnvironmentConfig %s: %w", config.Name, err)
		}
	}
	return nil
}

// save records the new Pins, before anything that was rendered from them is written. p may be nil.
func (p *pinner) save(ctx context.Context, result *render.Result) error {
	if p == nil {
		return nil
	}
	var added fleetv1.Pins
	for _, pin := range p.added {
		if pin.isKept(result, p.record.OnTrial()) {
			added = append(added, pin.Pin)
		}
	}
	p.recorded, p.added = append(p.recorded, added...), nil
	if err := p.storeConfigRevisions(ctx); err != nil || len(added) == 0 {
		return err
	}
	xr.SetPins(p.top, xr.PinsOf(p.top).With(added...))
	if p.top == p.next {
		return nil // They are saved with the rest of the composite.
	}
	item, err := p.store.Update(ctx, p.top, fieldManager)
	if err != nil {
		return fmt.Errorf("pin what was read on %s: %w", refTo(p.top), err)
	}
	p.top = item.Unstructured()
	return nil
}
