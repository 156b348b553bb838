package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// A snapshot is all that one reconcile decides from.
type snapshot struct {
	environments fleetv1alpha1.Environments
	// compositions are those that have a revision, sorted by name.
	compositions []composition
	uses         map[scope][]*use
	// unpinned are the EnvironmentConfigRevisions that no copy runs or may go back to.
	unpinned []*store.Item
	now      time.Time
}

// A scope is one Composition in one Environment. Both kinds are cluster-scoped.
type scope struct{ environment, composition string }

type composition struct {
	name string
	// numbers holds its revisions' numbers, by name.
	numbers map[string]int64
	newest  placement.Revision
	// caughtUp is whether newest has the Composition's present content. During a restore it may not.
	caughtUp bool
}

func (c composition) revision(name string) placement.Revision {
	return placement.Revision{Name: name, Number: c.numbers[name]}
}

func (r *reconciler) observe(ctx context.Context) (snapshot, error) {
	var environments fleetv1alpha1.EnvironmentList
	if err := r.cache.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return snapshot{}, fmt.Errorf("list Environments: %w", err)
	}
	s := snapshot{environments: environments.Items, now: time.Now()}
	configRevisions, err := r.store.List(ctx, xr.ConfigRevisionKind)
	if err != nil {
		return s, fmt.Errorf("list EnvironmentConfigRevisions: %w", err)
	}
	if len(configRevisions) == 0 && !slices.ContainsFunc(s.environments, func(e fleetv1alpha1.Environment) bool { return e.Spec.Rollout != nil }) {
		r.composites.watchOnly(nil) // A hub without rollouts pays nothing for them.
		return s, nil
	}

	var (
		xrds         apiextensionsv1.CompositeResourceDefinitionList
		compositions apiextensionsv1.CompositionList
		stored       apiextensionsv1.CompositionRevisionList
		spokes       kubernetesv1alpha1.ProviderConfigList
	)
	for _, list := range []client.ObjectList{&xrds, &compositions, &stored, &spokes} {
		if err := r.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return s, fmt.Errorf("list %T: %w", list, err)
		}
	}
	r.composites.watchOnly(xrds.Items)
	copies, complete, err := r.composites.list(ctx)
	s.compositions, s.uses = withRevisions(compositions.Items, stored.Items), groupUses(copies, s.environments, spokes.Items)
	if complete {
		s.unpinned = unpinned(configRevisions, copies)
	}
	return s, err
}

// withRevisions returns the Compositions that have a revision, sorted by name.
func withRevisions(all []apiextensionsv1.Composition, stored []apiextensionsv1.CompositionRevision) (found []composition) {
	byLabel := map[string][]apiextensionsv1.CompositionRevision{}
	for i := range stored {
		label := stored[i].Labels[apiextensionsv1.LabelCompositionName]
		byLabel[label] = append(byLabel[label], stored[i])
	}
	for i := range all {
		own := byLabel[revisions.NameLabel(all[i].Name)]
		if len(own) == 0 {
			continue
		}
		c, newest := composition{name: all[i].Name, numbers: make(map[string]int64, len(own))}, revisions.Newest(own)
		for j := range own {
			c.numbers[own[j].Name] = own[j].Spec.Revision
		}
		c.newest, c.caughtUp = c.revision(newest.Name), equality.Semantic.DeepEqual(newest.Spec.CompositionSpec, all[i].Spec)
		found = append(found, c)
	}
	slices.SortFunc(found, func(a, b composition) int { return cmp.Compare(a.name, b.name) })
	return found
}

// groupUses sorts the copies' uses by Environment and Composition. It leaves out the copies that get no
// new revision: those whose namespace is in no Environment or in several, and those that are stranded.
func groupUses(copies []*copyState, environments fleetv1alpha1.Environments, spokes []kubernetesv1alpha1.ProviderConfig) map[scope][]*use {
	ofNamespace, reaches := map[string]string{}, map[string]sets.Set[string]{}
	for i := range environments {
		env := &environments[i]
		for _, namespace := range env.ClaimNamespaces() {
			if _, taken := ofNamespace[namespace]; taken {
				ofNamespace[namespace] = ""
			} else {
				ofNamespace[namespace] = env.Name
			}
		}
		reaches[env.Name] = sets.New("") // A copy without placement has the spoke "".
	}
	selectors := environments.SpokeSelectors()
	for i := range spokes {
		for _, env := range selectors.Membership(fleetv1alpha1.SpokeMarksOf(&spokes[i])).Members {
			reaches[env].Insert(spokes[i].Name)
		}
	}
	grouped := map[scope][]*use{}
	for _, c := range copies {
		for _, u := range c.uses {
			if in := (scope{ofNamespace[u.claim.Namespace], u.composition}); reaches[in.environment].Has(u.spoke) {
				grouped[in] = append(grouped[in], u)
			}
		}
	}
	return grouped
}

func unpinned(configRevisions []*store.Item, copies []*copyState) []*store.Item {
	pinned := sets.New[string]()
	for _, c := range copies {
		pinned.Insert(c.configRevisions...)
	}
	return slices.DeleteFunc(slices.Clone(configRevisions), func(revision *store.Item) bool { return pinned.Has(revision.Name) })
}
