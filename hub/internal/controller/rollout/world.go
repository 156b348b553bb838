package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/placement"
)

// world is all that one pass decides from.
type world struct {
	environments fleetv1alpha1.Environments
	// compositions are those that have a revision, sorted by name.
	compositions []*composition
	witnesses    map[usage][]*witness
	// unpinned are the EnvironmentConfigRevisions that may go.
	unpinned []*store.Item
	now      time.Time
	recheck  time.Duration
}

type usage struct{ environment, composition string }

type composition struct {
	name    string
	numbers map[string]int64
	newest  placement.Revision
	// caughtUp is whether newest is what the Composition says now. During a restore it may not be.
	caughtUp bool
}

func (c *composition) revision(name string) placement.Revision {
	return placement.Revision{Name: name, Number: c.numbers[name]}
}

func (w *world) addCompositions(all []apiextensionsv1.Composition, stored []apiextensionsv1.CompositionRevision) {
	of := map[string][]*apiextensionsv1.CompositionRevision{}
	for i := range stored {
		name := stored[i].Labels[apiextensionsv1.LabelCompositionName]
		of[name] = append(of[name], &stored[i])
	}
	for i := range all {
		own := of[all[i].Name]
		for j := 0; len(of[all[i].Name]) == 0 && j < len(stored); j++ {
			// The label shortens a long name.
			if revisions.BelongsTo(&stored[j], all[i].Name) {
				own = append(own, &stored[j])
			}
		}
		if len(own) == 0 {
			continue
		}
		c := &composition{name: all[i].Name, numbers: make(map[string]int64, len(own))}
		for _, r := range own {
			c.numbers[r.Name] = r.Spec.Revision
		}
		newest := slices.MaxFunc(own, func(a, b *apiextensionsv1.CompositionRevision) int {
			return cmp.Or(cmp.Compare(a.Spec.Revision, b.Spec.Revision), cmp.Compare(b.Name, a.Name))
		})
		c.newest, c.caughtUp = c.revision(newest.Name), equality.Semantic.DeepEqual(newest.Spec.CompositionSpec, all[i].Spec)
		w.compositions = append(w.compositions, c)
	}
	slices.SortFunc(w.compositions, func(a, b *composition) int { return cmp.Compare(a.name, b.name) })
}

// addCopies sorts the witnesses by Environment. A stranded copy gets no revision, so it has no say.
func (w *world) addCopies(copies []*testimony, spokes []kubernetesv1alpha1.ProviderConfig) {
	owner, reaches := map[string]string{}, map[string]map[string]bool{}
	for i := range w.environments {
		env := &w.environments[i]
		for _, namespace := range env.ClaimNamespaces() {
			if _, taken := owner[namespace]; taken {
				owner[namespace] = ""
			} else {
				owner[namespace] = env.Name
			}
		}
		reaches[env.Name] = map[string]bool{"": true}
	}
	selectors := w.environments.SpokeSelectors()
	for i := range spokes {
		for _, env := range selectors.Membership(fleetv1alpha1.SpokeMarksOf(&spokes[i])).Members {
			reaches[env][spokes[i].Name] = true
		}
	}
	w.witnesses = map[usage][]*witness{}
	for _, t := range copies {
		for _, witness := range t.witnesses {
			if u := (usage{owner[witness.namespace], witness.composition}); reaches[u.environment][witness.spoke] {
				w.witnesses[u] = append(w.witnesses[u], witness)
			}
		}
	}
}

func (w *world) recheckIn(wait time.Duration) {
	if wait > 0 && (w.recheck == 0 || wait < w.recheck) {
		w.recheck = wait
	}
}
