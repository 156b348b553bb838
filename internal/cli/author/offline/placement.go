package offline

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// ReachesAny reports whether the fence lets a claim with these rules reach one of the spokes.
func ReachesAny(rules placement.Rules, configs []spokev1.ProviderConfig) bool {
	return slices.ContainsFunc(placement.SpokesOf(configs), func(s placement.Spoke) bool { return rules.Reaches(&s) })
}

// StandIn returns a placeholder for a claim's spokes, for use when no file has their ProviderConfigs. env may be nil.
func StandIn(claim *unstructured.Unstructured, env *fleetv1.Environment) xr.Spoke {
	if env != nil && env.Spec.Spokes != nil {
		return xr.Spoke{Name: env.Name, Labels: env.Spec.Spokes.MatchLabels}
	}
	return xr.Spoke{Name: claim.GetNamespace()}
}

// Place chooses spokes as the hub would if all were reachable and had room. present names the spokes that
// the claim is on already.
func Place(claim *unstructured.Unstructured, rules placement.Rules, configs []spokev1.ProviderConfig, present []string) (spokes []xr.Spoke) {
	known, plenty := placement.SpokesOf(configs), resource.MustParse("1Ei")
	for i := range known {
		known[i].Reach, known[i].Version = placement.Reachable, version.MajorMinor(1, 9999)
		known[i].Free = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1M"), corev1.ResourceMemory: plenty, corev1.ResourceEphemeralStorage: plenty}
	}
	request := placement.Request{Claim: xr.Identity(claim), Rules: rules, Spokes: known}
	for _, name := range present {
		request.Copies = append(request.Copies, placement.Copy{Spoke: name, Healthy: true})
	}
	decision := placement.Decide(request)
	names := decision.Add
	for name, standing := range decision.Standings {
		if standing.Fate != placement.Leaves && placement.Find(known, name) != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		spokes = append(spokes, xr.Spoke{Name: name, Labels: placement.Find(known, name).Labels})
	}
	return spokes
}
