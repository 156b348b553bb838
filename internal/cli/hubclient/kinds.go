package hubclient

import (
	"context"
	"fmt"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A claimKind is known from its XRD or, where that is nil, from discovery.
type claimKind struct {
	gvk   schema.GroupVersionKind
	names extv1.CustomResourceDefinitionNames
	xrd   *xpv1.CompositeResourceDefinition
	// xrdErr says why there is no XRD.
	xrdErr error
}

func claimKindOf(xrd *xpv1.CompositeResourceDefinition) claimKind {
	return claimKind{gvk: xrd.ClaimGVK(), names: *xrd.Spec.ClaimNames, xrd: xrd}
}

func (h Client) claimKinds(ctx context.Context) (kinds []claimKind, _ error) {
	xrds, err := h.ClaimXRDs(ctx)
	if apierrors.IsForbidden(err) && h.Discovery != nil {
		return h.discoverClaimKinds(err)
	}
	for i := range xrds {
		kinds = append(kinds, claimKindOf(&xrds[i]))
	}
	return kinds, err
}

// discoverClaimKinds needs no RBAC rule, since everyone may ask which kinds are served.
func (h Client) discoverClaimKinds(xrdErr error) (kinds []claimKind, _ error) {
	lists, err := h.Discovery.ServerPreferredNamespacedResources()
	// Claims are custom resources, so a group whose own server is down has none.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discover the kinds of claims: %w", err)
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			if slices.Contains(r.Categories, xcrd.CategoryClaim) {
				kinds = append(kinds, claimKind{
					gvk: schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind), xrdErr: xrdErr,
					names: extv1.CustomResourceDefinitionNames{Kind: r.Kind, Plural: r.Name, ShortNames: r.ShortNames},
				})
			}
		}
	}
	slices.SortFunc(kinds, func(a, b claimKind) int { return strings.Compare(a.gvk.String(), b.gvk.String()) })
	return kinds, nil
}

// appendClaims reads the XRD only if there are claims, so that a broken one without any fails no command.
func (k claimKind) appendClaims(claims []Claim, found ...*unstructured.Unstructured) (_ []Claim, err error) {
	kind := xr.Kind{Claim: k.gvk}
	if k.xrd != nil && len(found) > 0 {
		if kind, err = xr.KindOf(k.xrd); err != nil {
			return nil, err
		}
	}
	for _, u := range found {
		claims = append(claims, Claim{u, kind, k.xrdErr})
	}
	return claims, nil
}

// ClaimXRDs returns the XRDs that offer a claim, each with the spec that is served.
func (h Client) ClaimXRDs(ctx context.Context) ([]xpv1.CompositeResourceDefinition, error) {
	xrds, err := h.xrds(ctx)
	return slices.DeleteFunc(xrds, func(xrd xpv1.CompositeResourceDefinition) bool { return !xrd.OffersClaim() }), err
}

func (h Client) xrds(ctx context.Context) ([]xpv1.CompositeResourceDefinition, error) {
	var xrds xpv1.CompositeResourceDefinitionList
	if err := h.List(ctx, &xrds); err != nil {
		return nil, fmt.Errorf("list XRDs: %w", err)
	}
	for i := range xrds.Items {
		xrd, err := served.Definition(ctx, h, &xrds.Items[i])
		if err != nil {
			return nil, err
		}
		xrds.Items[i] = *xrd
	}
	return xrds.Items, nil
}
