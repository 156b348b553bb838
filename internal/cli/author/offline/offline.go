// Package offline does for files what a hub and its API server do before a render: it finds a
// resource's XRD and applies its defaults, and places a claim on spokes.
// The commands render, validate and diff share it.
package offline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// XRDs are the XRDs among some files.
type XRDs []xpv1.CompositeResourceDefinition

// Find returns the XRD that defines a kind of claim or composite, or nil.
func (all XRDs) Find(kind schema.GroupKind) (_ *xpv1.CompositeResourceDefinition, isClaim bool) {
	for i := range all {
		xrd := &all[i]
		if isClaim = xrd.OffersClaim() && xrd.ClaimGVK().GroupKind() == kind; isClaim || xrd.CompositeGVK().GroupKind() == kind {
			return xrd, isClaim
		}
	}
	return nil, false
}

// ApplyDefaults gives a claim or composite its XRD's defaults and removes the fields that the XRD
// lacks, as storing it would. It returns the paths of the removed fields.
func ApplyDefaults(xrd *xpv1.CompositeResourceDefinition, u *unstructured.Unstructured) (unknown []string, err error) {
	derive := xcrd.ForComposite
	if xrd.OffersClaim() && u.GetKind() == xrd.Spec.ClaimNames.Kind {
		derive = xcrd.ForClaim
	}
	crd, err := derive(xrd)
	if err != nil {
		return nil, fmt.Errorf("XRD %s: %w", xrd.Name, err)
	}
	s, err := NewSchema(crd, u.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	return s.PruneAndDefault(u.Object), nil
}

// A Schema is one version of a CRD, in the forms that the API server's libraries take.
type Schema struct {
	Props     apiextensions.JSONSchemaProps
	Structure *structural.Structural
	// HasStatus is true if the version has the status subresource.
	HasStatus bool
}

// NewSchema fails if the CRD does not serve the version.
func NewSchema(crd *extv1.CustomResourceDefinition, version string) (*Schema, error) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Name == version && v.Served })
	if i < 0 || crd.Spec.Versions[i].Schema == nil || crd.Spec.Versions[i].Schema.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("%s does not serve the version %s", crd.Name, version)
	}
	served := crd.Spec.Versions[i]
	s := &Schema{HasStatus: served.Subresources != nil && served.Subresources.Status != nil}
	err := extv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served.Schema.OpenAPIV3Schema, &s.Props, nil)
	if err == nil {
		s.Structure, err = structural.NewStructural(&s.Props)
	}
	if err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", crd.Name, err)
	}
	return s, nil
}

// PruneAndDefault changes an object as the API server does on decoding it, and returns the pruned fields.
func (s *Schema) PruneAndDefault(object map[string]any) []string {
	unknown := pruning.PruneWithOptions(object, s.Structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.Structure)
	defaulting.Default(object, s.Structure)
	return unknown
}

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
