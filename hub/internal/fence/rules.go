package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
)

// rules is the topic of every answer: whatever a snapshot holds.
var rules = lineage.ID{}

// A snapshot is what the fence goes by, for every subject alike.
type snapshot struct {
	// active is as Active says.
	active       bool
	environments fleetv1alpha1.Environments
	selectors    fleetv1alpha1.SpokeSelectors
	// configGroups are the API groups that have a ProviderConfig kind.
	configGroups []string
	// connectionNamespaces are those that Compositions name for their connection secrets.
	connectionNamespaces sets.Set[string]
}

// Active reports whether a hub's claims are fenced: it has an Environment, or a spoke that remembers
// one. So deleting the last Environment opens nothing.
func Active(ctx context.Context, cached client.Reader) (bool, error) {
	var environments fleetv1alpha1.EnvironmentList
	if err := cached.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("list Environments: %w", err)
	} else if len(environments.Items) > 0 {
		return true, nil
	}
	var spokes spokev1.ProviderConfigList
	if err := cached.List(ctx, &spokes, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("list ProviderConfigs: %w", err)
	}
	return slices.ContainsFunc(spokes.Items, func(spoke spokev1.ProviderConfig) bool { return remembers(&spoke) }), nil
}

func remembers(spoke *spokev1.ProviderConfig) bool {
	return spoke != nil && spoke.Annotations[fleetv1alpha1.AnnotationOwners] != ""
}

func (f *Fence) snapshot(ctx context.Context) (_ *snapshot, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known != nil {
		return f.known, nil
	}
	var (
		environments fleetv1alpha1.EnvironmentList
		revisions    xpv1.CompositionRevisionList
	)
	for _, list := range []client.ObjectList{&environments, &revisions} {
		if err := f.h.Client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list %T: %w", list, err)
		}
	}
	s := &snapshot{environments: environments.Items, connectionNamespaces: sets.New[string]()}
	s.selectors = s.environments.SpokeSelectors()
	for i := range revisions.Items {
		s.connectionNamespaces.Insert(revisions.Items[i].Spec.WriteConnectionSecretsToNamespace)
	}
	if s.active, err = Active(ctx, f.h.Client); err != nil {
		return nil, err
	}
	if s.configGroups, err = configGroups(ctx, f.h.Client); err != nil {
		return nil, err
	}
	f.known = s
	return s, nil
}

// followRules drops the snapshot whenever it is outdated.
func (f *Fence) followRules(ctx context.Context) error {
	cache := f.h.Manager.GetCache()
	return errors.Join(
		changes.Follow(ctx, cache, &fleetv1alpha1.Environment{}, func(before, after *fleetv1alpha1.Environment) {
			f.dropIf(func(*snapshot) bool {
				return before == nil || after == nil || !slices.Equal(before.Spec.Namespaces, after.Spec.Namespaces) ||
					!slices.Equal(before.Spec.SharedNamespaces, after.Spec.SharedNamespaces) || !equality.Semantic.DeepEqual(before.Spec.Spokes, after.Spec.Spokes)
			})
		}),
		changes.Follow(ctx, cache, &spokev1.ProviderConfig{}, func(before, after *spokev1.ProviderConfig) {
			f.dropIf(func(s *snapshot) bool { return len(s.environments) == 0 && remembers(before) != remembers(after) })
		}),
		changes.Follow(ctx, cache, &xpv1.CompositionRevision{}, func(_, after *xpv1.CompositionRevision) {
			f.dropIf(func(s *snapshot) bool {
				return s.active && after != nil && after.Spec.WriteConnectionSecretsToNamespace != "" &&
					!s.connectionNamespaces.Has(after.Spec.WriteConnectionSecretsToNamespace)
			})
		}),
		changes.Follow(ctx, cache, changes.Metadata(CRDKind), func(before, after *metav1.PartialObjectMetadata) {
			f.dropIf(func(*snapshot) bool {
				return before == nil && IsConfigCRD(after) || after == nil && IsConfigCRD(before)
			})
		}))
}

// dropIf forgets the snapshot and wakes all who went by it.
func (f *Fence) dropIf(outdated func(*snapshot) bool) {
	f.mu.Lock()
	drop := f.known != nil && outdated(f.known)
	if drop {
		f.known = nil
	}
	f.mu.Unlock()
	if drop {
		f.waiting.Wake(rules, f.wake)
	}
}
