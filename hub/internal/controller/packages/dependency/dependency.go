// Package dependency decides what has to happen for a package's dependencies to be met. It is
// pure. Start at Graph.Plan.
package dependency

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// A Version is what is known of one image. Either part may be empty.
type Version struct{ Tag, Digest string }

func (v Version) String() string { return cmp.Or(v.Tag, v.Digest) }

// Meets reports whether the version is in a range of semantic versions, or has a digest.
func (v Version) Meets(want string) bool {
	if want == v.Digest {
		return true
	}
	constraint, err := semver.NewConstraint(want)
	if err != nil {
		return false
	}
	version, err := semver.NewVersion(v.Tag)
	return err == nil && constraint.Check(version)
}

// A Need is a dependency, with the repository that it resolves to.
type Need struct {
	pkgv1.Dependency
	Repository string
}

// A Package is one that is installed, or on its way.
type Package struct {
	Kind             pkgv1.Kind
	Name, Repository string
	// Wanted is what its spec asks for. Active is nil until some version is in place.
	Wanted Version
	Active *Version
	// Movable is set if the hub installed it as a dependency, and so may upgrade it.
	Movable bool
	Needs   []Need
}

func (p Package) String() string { return string(p.Kind) + " " + p.Name }

// A Demand is the range of versions that one package accepts of another.
type Demand struct{ By, Version string }

func (d Demand) String() string { return d.By + " needs " + d.Version }

// An Install asks for a version that meets every demand. If Upgrade is set, it replaces that package's.
type Install struct {
	Need
	Demands []Demand
	Upgrade *Package
}

// A Plan is empty once every dependency is met.
type Plan struct {
	Install []Install
	// Await names the dependencies that are on their way.
	Await []string
}

// Graph is every package on the hub, in a stable order.
type Graph []Package

func (g Graph) find(repository string) *Package {
	if i := slices.IndexFunc(g, func(p Package) bool { return p.Repository == repository }); i >= 0 {
		return &g[i]
	}
	return nil
}

func (g Graph) demands(repository string) (all []Demand) {
	for _, p := range g {
		for _, need := range p.Needs {
			if need.Repository == repository {
				all = append(all, Demand{p.String(), need.Version})
			}
		}
	}
	return all
}

// Plan returns the next steps for self, or an error that names a cycle or a conflict.
func (g Graph) Plan(self Package) (Plan, error) {
	if err := g.cycle([]Package{self}, map[string]bool{}); err != nil {
		return Plan{}, err
	}
	if self.Active != nil {
		for _, d := range g.demands(self.Repository) {
			if self.Active.Meets(d.Version) && !self.Wanted.Meets(d.Version) {
				return Plan{}, fmt.Errorf("version conflict: %s, which rules out %s", d, self.Wanted)
			}
		}
	}

	// Configurations go first, so that their demands are known when the others' versions are chosen.
	var first, rest Plan
	for _, need := range self.Needs {
		plan := &rest
		if need.Kind == pkgv1.KindConfiguration {
			plan = &first
		}
		switch have := g.find(need.Repository); {
		case have == nil:
			plan.Install = append(plan.Install, Install{Need: need, Demands: g.demands(need.Repository)})
		case have.Kind != need.Kind:
			return Plan{}, fmt.Errorf("%s is needed as a %s, but is installed as %s", need.Package, need.Kind, have)
		case have.Active != nil && have.Active.Meets(need.Version):
		case have.Wanted.Meets(need.Version):
			plan.Await = append(plan.Await, have.String())
		case have.Movable:
			plan.Install = append(plan.Install, Install{Need: need, Demands: g.demands(need.Repository), Upgrade: have})
		default:
			return Plan{}, fmt.Errorf("version conflict: %s is at %s, but %s", have, have.Wanted, join(g.demands(need.Repository), " and "))
		}
	}
	if len(first.Install)+len(first.Await) > 0 {
		return first, nil
	}
	return rest, nil
}

// cycle extends path in every way, looking for one back to its start.
func (g Graph) cycle(path []Package, seen map[string]bool) error {
	for _, need := range path[len(path)-1].Needs {
		if need.Repository == path[0].Repository {
			return fmt.Errorf("dependency cycle: %s", join(append(path, path[0]), " -> "))
		}
		if next := g.find(need.Repository); next != nil && !seen[need.Repository] {
			seen[need.Repository] = true
			if err := g.cycle(append(path, *next), seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// Choose returns the digest that all demand, or the highest of tags that meets every demand. It never
// goes back: an older provider may not read what a newer one has stored.
func (i Install) Choose(tags []string) (string, error) {
	if xpkg.IsDigest(i.Version) && !slices.ContainsFunc(i.Demands, func(d Demand) bool { return d.Version != i.Version }) {
		return i.Version, nil
	}
	var best *semver.Version
	chosen := ""
	for _, tag := range slices.Sorted(slices.Values(tags)) {
		version, err := semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
		refused := slices.ContainsFunc(i.Demands, func(d Demand) bool { return !Version{Tag: tag}.Meets(d.Version) })
		if err == nil && !refused && (best == nil || !version.LessThan(best)) {
			best, chosen = version, tag
		}
	}
	if best == nil {
		return "", fmt.Errorf("version conflict: no version of %s fits: %s", i.Package, join(i.Demands, " and "))
	}
	if i.Upgrade != nil {
		if now, err := semver.NewVersion(i.Upgrade.Wanted.Tag); err != nil || best.LessThan(now) {
			return "", fmt.Errorf("version conflict: %s is at %s, but %s; %s would do, if you set it in its spec.package",
				i.Upgrade, i.Upgrade.Wanted, join(i.Demands, " and "), chosen)
		}
	}
	return chosen, nil
}

func join[T fmt.Stringer](items []T, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.String()
	}
	return strings.Join(words, separator)
}
