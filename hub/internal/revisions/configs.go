package revisions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// ConfigKind is the kind of EnvironmentConfigs.
var ConfigKind = v1beta1.GroupVersion.WithKind(v1beta1.EnvironmentConfigKind)

// ErrRevisionGone says that a pinned state of an EnvironmentConfig is stored nowhere.
var ErrRevisionGone = errors.New("does not exist")

// revisionNames caches RevisionName by UID and resourceVersion, or every reconcile would hash every
// config that it reads.
var revisionNames = lru.New(16384)

// RevisionName names the present state of an EnvironmentConfig.
func RevisionName(config *store.Item) string {
	key := [2]string{string(config.UID), config.ResourceVersion}
	cached, _ := revisionNames.Get(key)
	name, known := cached.(string)
	if !known {
		name = xr.ConfigRevisionName(config.Unstructured())
		revisionNames.Add(key, name)
	}
	return name
}

// Configs looks EnvironmentConfigs up for one reconciliation.
type Configs struct {
	Resources *watched.Set

	all []*store.Item
	// byLabel indexes all by label key and value. Without it, a claim with one config for each of its
	// spokes would take quadratic time.
	byLabel map[[2]string][]*store.Item
}

// Selected returns the configs that have the Pin's name or labels now.
func (c *Configs) Selected(ctx context.Context, pin fleetv1alpha1.Pin) ([]*store.Item, error) {
	if pin.Name != "" {
		item, err := c.Resources.Get(ctx, lineage.Ref{GroupVersionKind: ConfigKind, Name: pin.Name})
		if item == nil {
			return nil, err
		}
		return []*store.Item{item}, nil
	}
	if err := c.list(ctx); err != nil {
		return nil, err
	}
	fewest := c.all
	for key, value := range pin.MatchLabels {
		if some := c.byLabel[[2]string{key, value}]; len(some) < len(fewest) {
			fewest = some
		}
	}
	return slices.DeleteFunc(slices.Clone(fewest), func(item *store.Item) bool { return !xr.Selects(pin, item) }), nil
}

func (c *Configs) list(ctx context.Context) (err error) {
	if c.byLabel != nil {
		return nil
	}
	if c.all, err = c.Resources.List(ctx, ConfigKind); err != nil {
		return err
	}
	c.byLabel = map[[2]string][]*store.Item{}
	for _, item := range c.all {
		for key, value := range item.Labels {
			c.byLabel[[2]string{key, value}] = append(c.byLabel[[2]string{key, value}], item)
		}
	}
	return nil
}

// PinnedNames returns the sorted names of the revisions that a Pin holds for the selected configs.
func PinnedNames(selected []*store.Item) (revisions []string) {
	for _, item := range selected {
		if xr.Pinnable(item) {
			revisions = append(revisions, RevisionName(item))
		}
	}
	slices.Sort(revisions)
	return revisions
}

// Content returns the config that a revision stands for. A revision that is the present state of
// one of the selected configs need not be stored.
func (c *Configs) Content(ctx context.Context, name string, selected []*store.Item) (*unstructured.Unstructured, error) {
	if i := slices.IndexFunc(selected, func(item *store.Item) bool { return RevisionName(item) == name }); i >= 0 {
		return selected[i].Unstructured(), nil
	}
	stored, err := c.Resources.Get(ctx, lineage.Ref{GroupVersionKind: xr.ConfigRevisionKind, Name: name})
	if err != nil {
		return nil, err
	} else if stored == nil {
		return nil, fmt.Errorf("%s %s %w", xr.ConfigRevisionKind.Kind, name, ErrRevisionGone)
	}
	return xr.ConfigOf(stored.Unstructured()), nil
}
