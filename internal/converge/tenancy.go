package converge

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/compare"
)

// ofAnotherNamespace reports whether a resource is that of a claim in another namespace of the hub, which
// may have retained it or be handing it over. An Object that has come to share it already goes on doing so.
func (pl *plan) ofAnotherNamespace(live *unstructured.Unstructured) bool {
	if pl.ClaimNamespace == "" {
		return false
	}
	foreign := func(m mark) bool { return m.claimNamespace != "" && m.claimNamespace != pl.ClaimNamespace }
	all := holders(live)
	// An Object that could only add fields, and may now create the resource, counts as new to it.
	if own := markOn(live, pl.Name); slices.Contains(all, pl.Name) && own.vacancy == "" && !foreign(own) && own.guest != pl.Create {
		return false
	}
	return slices.ContainsFunc(all, func(holder string) bool {
		m := markOn(live, holder)
		return foreign(m) && !m.guest
	})
}

// yieldToAnotherNamespace reports whether the resource must not be written, as another namespace has it.
// That is no problem if it is as the manifest asks, as when each claim states the Namespace that all use.
// A manifest with secret values never counts as met, since that would tell whether a guess was right.
func (p *pass) yieldToAnotherNamespace() (problem *Problem, yields bool) {
	if p.live == nil || !p.plan.writes() || !p.plan.ofAnotherNamespace(p.live) {
		return nil, false
	}
	wanted := comparedPart(p.plan.manifest, p.ref.Kind.HasStatus)
	if len(p.plan.secret) == 0 && len(compare.Comparison{}.Differences(wanted, p.live.Object)) == 0 {
		p.verdict = verdict{current: true}
		return nil, true
	}
	// The report shows nothing of it.
	p.live, p.verdict = nil, verdict{}
	return &Problem{HeldByAnotherNamespace, p.ref.String() + " belongs to a claim in another namespace of the hub, and is not changed"}, true
}
