package claim

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A pinReader compares the copies' Pins with the hub, for one reconcile. A Pin holds the revisions that
// a render once got for an EnvironmentConfig or a nested Composition. It is outdated if the same
// lookup would get other revisions now.
type pinReader struct {
	gates   revisions.Gates
	configs revisions.Configs
	// beforeConfigRead subscribes the claim to EnvironmentConfigs, so that no edit after the read is missed.
	beforeConfigRead func()
}

// members returns the copies, each with the state of its Pins.
func (r *pinReader) members(ctx context.Context, copies []*composite) ([]member, error) {
	members := make([]member, len(copies))
	for i, c := range copies {
		m := member{composite: c}
		var err error
		if _, m.outdated, err = r.refresh(ctx, c.pins); err == nil && c.record.Previous != nil {
			m.previousRefreshed, m.previousOutdated, err = r.refresh(ctx, c.record.Previous.Pins)
		}
		if err == nil && c.record.Undone != nil {
			_, m.undoneOutdated, err = r.refresh(ctx, c.record.Undone.Pins)
		}
		if err != nil {
			return nil, err
		}
		members[i] = m
	}
	return members, nil
}

// refresh returns all the Pins with their latest revisions, and the outdated ones as they were.
func (r *pinReader) refresh(ctx context.Context, pins fleetv1alpha1.Pins) (refreshed, outdated fleetv1alpha1.Pins, err error) {
	refreshed = slices.Clone(pins)
	for i, pin := range pins {
		if refreshed[i].Revisions, err = r.latest(ctx, pin); err != nil {
			return nil, nil, err
		}
		if !slices.Equal(refreshed[i].Revisions, pin.Revisions) {
			outdated = append(outdated, pin)
		}
	}
	return refreshed, outdated, nil
}

func (r *pinReader) latest(ctx context.Context, pin fleetv1alpha1.Pin) ([]string, error) {
	if pin.Kind == fleetv1alpha1.PinEnvironmentConfig {
		r.beforeConfigRead()
		selected, err := r.configs.Selected(ctx, pin)
		return revisions.PinnedNames(selected), err
	}
	if len(pin.Revisions) != 1 {
		return nil, nil
	}
	name, err := r.gates.ChooseNested(ctx, pin.Name, pin.MatchLabels, pin.Revisions[0])
	return []string{cmp.Or(name, pin.Revisions[0])}, err
}

// baseline reads the old and the new content behind the outdated Pins of the last good state, which may be nil.
func (r *pinReader) baseline(ctx context.Context, good *xr.Template) (baseline, error) {
	if good == nil {
		return baseline{}, nil
	}
	b := baseline{good: good, before: xr.Inputs{Nested: map[string]string{}}, after: xr.Inputs{Nested: map[string]string{}}}
	refreshed, _, err := r.refresh(ctx, good.Pins)
	for i := 0; err == nil && i < len(good.Pins); i++ {
		err = errors.Join(r.addInputs(ctx, &b.before, good.Pins[i], refreshed[i]), r.addInputs(ctx, &b.after, refreshed[i], good.Pins[i]))
	}
	return b, err
}

// addInputs adds the revisions that pin has and other has not.
func (r *pinReader) addInputs(ctx context.Context, to *xr.Inputs, pin, other fleetv1alpha1.Pin) error {
	own := sets.List(sets.New(pin.Revisions...).Delete(other.Revisions...))
	if pin.Kind == fleetv1alpha1.PinComposition {
		for _, revision := range own {
			to.Nested[pin.Name] = revision
		}
		return nil
	}
	selected, err := r.configs.Selected(ctx, pin)
	if err != nil {
		return err
	}
	for _, revision := range own {
		switch config, err := r.configs.Content(ctx, revision, selected); {
		case errors.Is(err, revisions.ErrRevisionGone):
			// The copy reports that itself. An error here would keep the next change from repairing it.
		case err != nil:
			return err
		default:
			to.Configs = append(to.Configs, config)
		}
	}
	return nil
}

// edited returns the resources whose edits made the differences, for the commit that the history
// records. One that cannot be read is left out.
func (r *pinReader) edited(ctx context.Context, differences []xr.Difference, claim, env metav1.Object, revision string) (edited []metav1.Object) {
	if len(differences) == 0 || slices.ContainsFunc(differences, xr.Difference.OfClaim) {
		edited = append(edited, claim)
	}
	addRevision := func(name string) {
		found := &apiextensionsv1.CompositionRevision{}
		if r.gates.Cache.Get(ctx, client.ObjectKey{Name: name}, found, client.UnsafeDisableDeepCopy) == nil {
			edited = append(edited, found)
		}
	}
	for _, d := range slices.CompactFunc(slices.Clone(differences), func(a, b xr.Difference) bool { return a.String() == b.String() }) {
		switch d.Part {
		case xr.PartEnvironment:
			edited = append(edited, env)
		case xr.PartConfig:
			found, _ := r.configs.Selected(ctx, fleetv1alpha1.Pin{Name: d.Name})
			for _, config := range found {
				edited = append(edited, config)
			}
		case xr.PartRevision:
			addRevision(revision)
		case xr.PartNestedRevision:
			addRevision(r.gates.Ledger[d.Name].Current)
		}
	}
	return edited
}
