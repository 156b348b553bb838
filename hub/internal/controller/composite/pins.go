package composite

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// admissionRecheck paces the wait for a new Composition's first revision to enter an Environment.
const admissionRecheck = time.Second

// pinning gives the renders of a copy under a rollout the answers that they got the first time. The
// Pins are on the copy's top composite, and reach the nested ones in spec.fleet. A rollout moves the
// copy on by taking them off.
type pinning struct {
	t *turn
	// top is the copy's own composite, which may be the turn's.
	top         *unstructured.Unstructured
	record      xr.Record
	environment *fleetv1.Environment
	configs     revisions.Configs

	held fleetv1.Pins
	// behind is set for a nested composite that has yet to get the change that the top has.
	behind bool
	added  []newPin
	// current holds the configs that the render has read as they are now, by the name of that revision.
	current map[string]*store.Item
}

type newPin struct {
	fleetv1.Pin
	// public is set if the question is known to hold no secret value.
	public bool
}

// lasts reports whether the Pin is recorded. Result is nil for a render that failed. That pins nothing
// unless the copy is on trial, where the Pins tell what was tried: a claim that came before its config
// gets it as soon as it exists.
func (n newPin) lasts(result *render.Result, onTrial bool) bool {
	if result == nil {
		return n.public && onTrial
	}
	return n.public || !result.Withheld
}

var errBehind = &delay{message: "waiting for the change that its parent has", quiet: true, until: passingDelay}

// startPinning returns nil for a composite that no rollout governs.
func (t *turn) startPinning(ctx context.Context) (*pinning, error) {
	change := text(t.stored.Object, "spec", "fleet", "change")
	if change == "" || !t.defined.takesFleet(t.kind.GroupKind()) {
		return nil, nil
	}
	ancestry, err := t.ancestry(ctx)
	if err != nil {
		return nil, err
	}
	p := &pinning{
		t: t, top: t.stored, environment: ancestry.Environment, configs: revisions.Configs{Resources: t.resources},
		held: xr.PinsOf(t.stored), current: map[string]*store.Item{},
	}
	if xr.Nested(t.stored) {
		p.top = ancestry.Top.Unstructured()
		if p.behind = text(p.top.Object, "spec", "fleet", "change") != change; !p.behind {
			p.held = p.held.With(xr.PinsOf(p.top)...)
		}
	}
	record, err := xr.ReadRecord(p.top)
	if err != nil {
		return nil, stall{err}
	} else if record == nil || p.environment == nil || p.environment.Spec.Rollout == nil {
		return nil, nil
	}
	p.record = *record
	return p, nil
}

// answer returns the Pin for a question, and asks it if there is none.
func (p *pinning) answer(question fleetv1.Pin, public bool, ask func() ([]string, error)) (_ fleetv1.Pin, err error) {
	if pin, known := p.held.Find(question); known {
		return pin, nil
	} else if p.behind {
		return pin, errBehind
	}
	// A render may ask twice.
	if i := slices.IndexFunc(p.added, func(pin newPin) bool { return pin.Key() == question.Key() }); i >= 0 {
		return p.added[i].Pin, nil
	}
	if question.Revisions, err = ask(); err == nil {
		p.added = append(p.added, newPin{question, public})
	}
	return question, err
}

// revision returns the CompositionRevision for a nested composite that would otherwise take the newest.
func (p *pinning) revision(ctx context.Context, composition string, selector map[string]string, running string) (*v1.CompositionRevision, error) {
	choose := func() ([]string, error) {
		ledger, err := revisions.Read(p.environment)
		if err != nil {
			return nil, err
		}
		revisions := revisions.Revisions{Cache: p.t.h.Client, Policy: p.environment.Spec.Rollout, Ledger: ledger, Created: p.record.Created}
		name, err := revisions.ChooseNested(ctx, composition, selector, running)
		if err == nil && name == "" {
			err = &delay{message: fmt.Sprintf("waiting for a revision of Composition %s to enter Environment %s", composition, p.environment.Name), until: admissionRecheck}
		}
		return []string{name}, err
	}
	pin := fleetv1.Pin{Kind: fleetv1.PinComposition, Name: composition, MatchLabels: selector}
	var err error
	if text(p.t.next.Object, "spec", "compositionUpdatePolicy") == string(v1.UpdateManual) {
		pin.Revisions, err = choose() // It stays on its first revision by itself.
	} else {
		pin, err = p.answer(pin, true, choose)
	}
	if err != nil {
		return nil, err
	} else if len(pin.Revisions) != 1 {
		return nil, stallf("spec.fleet.pins must name one revision of Composition %s", composition)
	}
	chosen := &v1.CompositionRevision{}
	if err := p.t.h.Client.Get(ctx, client.ObjectKey{Name: pin.Revisions[0]}, chosen, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return nil, stallf("CompositionRevision %s does not exist", pin.Revisions[0])
	} else if err != nil {
		return nil, fmt.Errorf("read CompositionRevision %s: %w", pin.Revisions[0], err)
	}
	return chosen, nil
}

// environmentConfigs replaces the configs that a selector finds now with those that it is pinned to.
// It also returns the ones that no Pin covers.
func (p *pinning) environmentConfigs(ctx context.Context, selector render.Selector, selected []*store.Item) (pinned []*unstructured.Unstructured, others []*store.Item, _ error) {
	question := fleetv1.Pin{Kind: fleetv1.PinEnvironmentConfig, Name: selector.Name}
	if selector.Name == "" {
		question.MatchLabels = selector.Labels
	}
	pin, err := p.answer(question, selector.Public, func() ([]string, error) { return revisions.Answer(selected), nil })
	if err != nil {
		return nil, nil, err
	}
	for _, item := range selected {
		if xr.Pinnable(item) {
			p.current[revisions.RevisionName(item)] = item
		} else {
			others = append(others, item)
		}
	}
	for _, name := range pin.Revisions {
		p.t.waiting.Add(p.t.ref.ID(), lineage.ID{GroupKind: xr.ConfigRevisionKind.GroupKind(), Name: name})
		config, err := p.configs.Content(ctx, name, selected)
		if err != nil {
			return nil, nil, err
		}
		pinned = append(pinned, config)
	}
	return pinned, others, nil
}

// keep stores the present state of each pinned config, since the copy will need it after the next edit.
func (p *pinning) keep(ctx context.Context) error {
	for _, name := range p.held.Revisions(fleetv1.PinEnvironmentConfig) {
		config := p.current[name]
		if config == nil {
			continue
		}
		stored, err := p.t.resources.Get(ctx, lineage.Ref{GroupVersionKind: xr.ConfigRevisionKind, Name: name})
		if stored == nil && err == nil {
			_, err = p.t.h.Store.Create(ctx, xr.ConfigRevision(config.Unstructured()), ownManager)
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("keep the state of EnvironmentConfig %s: %w", config.Name, err)
		}
	}
	return nil
}

// save records the new Pins, before anything that was rendered from them is written.
func (p *pinning) save(ctx context.Context, result *render.Result) error {
	if p == nil {
		return nil
	}
	var added fleetv1.Pins
	for _, pin := range p.added {
		if pin.lasts(result, p.record.OnTrial()) {
			added = append(added, pin.Pin)
		}
	}
	p.held, p.added = append(p.held, added...), nil
	if err := p.keep(ctx); err != nil || len(added) == 0 {
		return err
	}
	if !xr.Nested(p.t.stored) {
		xr.SetPins(p.t.next, xr.PinsOf(p.t.next).With(added...))
		return nil
	}
	xr.SetPins(p.top, xr.PinsOf(p.top).With(added...))
	item, err := p.t.h.Store.Update(ctx, p.top, ownManager)
	if err != nil {
		return fmt.Errorf("pin what was read on %s: %w", refTo(p.top), err)
	}
	p.top = item.Unstructured()
	return nil
}
