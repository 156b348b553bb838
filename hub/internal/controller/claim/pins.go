package claim

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// latest returns the answer that a Pin's question would get now.
func (p *pass) latest(ctx context.Context, pin fleetv1alpha1.Pin) ([]string, error) {
	if pin.Kind == fleetv1alpha1.PinEnvironmentConfig {
		p.index.readsConfigs(p.key) // It goes first, so that no edit falls between it and the read.
		selected, err := p.configs.Selected(ctx, pin)
		return revisions.Answer(selected), err
	}
	if len(pin.Revisions) != 1 {
		return nil, nil
	}
	name, err := p.revisions.ChooseNested(ctx, pin.Name, pin.MatchLabels, pin.Revisions[0])
	if name == "" {
		return pin.Revisions, err
	}
	return []string{name}, err
}

// renew returns the Pins with their latest answers, and those of them, as they were, whose answer is new.
func (p *pass) renew(ctx context.Context, pins fleetv1alpha1.Pins) (renewed, outdated fleetv1alpha1.Pins, err error) {
	renewed = slices.Clone(pins)
	for i, pin := range pins {
		if renewed[i].Revisions, err = p.latest(ctx, pin); err != nil {
			return nil, nil, err
		}
		if !slices.Equal(renewed[i].Revisions, pin.Revisions) {
			outdated = append(outdated, pin)
		}
	}
	return renewed, outdated, nil
}

// differences compares a template, and the latest answers, with the last good state.
func (p *pass) differences(ctx context.Context, good *xr.Template, template xr.Template) ([]xr.Difference, error) {
	if good == nil {
		return nil, nil
	}
	renewed, _, err := p.renew(ctx, good.Pins)
	if err != nil {
		return nil, err
	}
	before, after := xr.Inputs{Template: *good, Nested: map[string]string{}}, xr.Inputs{Template: template, Nested: map[string]string{}}
	for i, pin := range good.Pins {
		if err := errors.Join(p.addInput(ctx, &before, pin, renewed[i]), p.addInput(ctx, &after, renewed[i], pin)); err != nil {
			return nil, err
		}
	}
	return p.kind.Differences(before, after), nil
}

// addInput adds what is in one answer and not in the other.
func (p *pass) addInput(ctx context.Context, in *xr.Inputs, pin, other fleetv1alpha1.Pin) error {
	own := sets.List(sets.New(pin.Revisions...).Delete(other.Revisions...))
	if pin.Kind == fleetv1alpha1.PinComposition {
		for _, revision := range own {
			in.Nested[pin.Name] = revision
		}
		return nil
	}
	selected, err := p.configs.Selected(ctx, pin)
	for i := 0; err == nil && i < len(own); i++ {
		var config *unstructured.Unstructured
		if config, err = p.configs.Content(ctx, own[i], selected); err == nil {
			in.Configs = append(in.Configs, config)
		} else if errors.Is(err, revisions.ErrRevisionGone) {
			err = nil // The copy reports that. Its way forward must stay open.
		}
	}
	return err
}
