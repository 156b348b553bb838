package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// Rules are an Environment's placement as a claim narrows it, compiled.
type Rules struct {
	placed bool

	// environment is the claim's, or empty. It and those of the hub decide which spokes the claim reaches.
	environment  string
	environments fleetv1alpha1.SpokeSelectors

	selectors   []labels.Selector
	tolerations []fleetv1alpha1.Toleration
	count       int
	spreadBy    string
	minVersion  *version.Version
	minFree     []need

	failoverAfter *time.Duration
	moveStateful  bool
}

type need struct {
	resource corev1.ResourceName
	amount   resource.Quantity
}

// RulesFor compiles the rules for a claim in the namespace. The claim's own placement may be nil.
func RulesFor(all fleetv1alpha1.Environments, namespace string, claim *fleetv1alpha1.ClaimPlacement) (Rules, error) {
	r := Rules{environments: all.SpokeSelectors()}
	env, err := all.ForNamespace(namespace)
	if err != nil {
		return Rules{}, err
	}
	if env != nil {
		if _, err := env.SpokeSelector(); err != nil {
			return Rules{}, err
		}
		r.environment = env.Name
		if err := r.narrow(env.Spec.Placement); err != nil {
			return Rules{}, fmt.Errorf("spec.placement of Environment %s: %w", env.Name, err)
		}
	}
	if claim == nil {
		return r, nil
	}
	if err := r.narrow(&claim.Placement); err != nil {
		return Rules{}, fmt.Errorf("spec.placement: %w", err)
	}
	if claim.FailoverAfter != nil {
		r.failoverAfter = &claim.FailoverAfter.Duration
	}
	r.moveStateful = claim.StatefulMoves == fleetv1alpha1.MoveAllow
	return r, nil
}

// Placed reports whether the Environment or the claim asks for placement.
func (r *Rules) Placed() bool { return r.placed }

// Counted reports whether the rules ask for a number of spokes, and not for every one that matches.
func (r *Rules) Counted() bool { return r.count > 0 }

// NeedsCapacity reports whether a change of a spoke's free capacity can change a decision.
func (r *Rules) NeedsCapacity() bool { return len(r.minFree) > 0 }

// Reaches reports whether the fence lets the claim reach the spoke.
func (r *Rules) Reaches(s *Spoke) bool { return r.environments.Admits(r.environment, s.marks()) }

func (r *Rules) narrow(p *fleetv1alpha1.Placement) error {
	if p == nil {
		return nil
	}
	r.placed = true
	if p.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(p.Selector)
		if err != nil {
			return fmt.Errorf("selector: %w", err)
		}
		r.selectors = append(r.selectors, selector)
	}
	r.tolerations = append(r.tolerations, p.Tolerations...)
	if p.Count != nil && (r.count == 0 || int(*p.Count) < r.count) {
		r.count = int(*p.Count)
	}
	if p.SpreadBy != "" && r.spreadBy != "" && p.SpreadBy != r.spreadBy {
		return fmt.Errorf("spreadBy is %q, but the Environment spreads by %q", p.SpreadBy, r.spreadBy)
	}
	r.spreadBy = cmp.Or(r.spreadBy, p.SpreadBy)
	if p.MinVersion != "" {
		oldest, err := version.ParseGeneric(p.MinVersion)
		if err != nil {
			return fmt.Errorf("minVersion: %w", err)
		}
		if r.minVersion == nil || r.minVersion.LessThan(oldest) {
			r.minVersion = oldest
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.MinFree)) {
		r.minFree = append(r.minFree, need{corev1.ResourceName(name), p.MinFree[name]})
	}
	return nil
}
