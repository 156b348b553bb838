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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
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

// FindComposite returns the composite given as NAME or KIND/NAME, or nil if there is none.
func (h Client) FindComposite(ctx context.Context, given string) (*unstructured.Unstructured, error) {
	wanted, name, qualified := strings.Cut(given, "/")
	if !qualified {
		name = given
	}
	xrds, err := h.xrds(ctx)
	if err != nil {
		return nil, err
	}
	var found *unstructured.Unstructured
	var spelled []string
	for i := range xrds {
		xrd := &xrds[i]
		if qualified && !matchesKind(&xrd.Spec.Names, xrd.Spec.Group, wanted) {
			continue
		}
		composite, err := h.Read(ctx, xrd.CompositeGVK(), types.NamespacedName{Name: name})
		if err != nil {
			return nil, err
		} else if composite != nil {
			found, spelled = composite, append(spelled, strings.ToLower(xrd.CompositeGVK().GroupKind().String())+"/"+name)
		}
	}
	if len(spelled) > 1 {
		return nil, fmt.Errorf("several composites are named %s: give one of %s", name, strings.Join(spelled, ", "))
	}
	return found, nil
}

// UnclaimedComposites returns the composites that have neither a claim nor a parent.
func (h Client) UnclaimedComposites(ctx context.Context) (unclaimed []*unstructured.Unstructured, _ error) {
	xrds, err := h.xrds(ctx)
	if err != nil {
		return nil, err
	}
	for i := range xrds {
		err := h.ForEach(ctx, xrds[i].CompositeGVK(), func(u *unstructured.Unstructured) error {
			if IsUnclaimed(u) {
				unclaimed = append(unclaimed, u)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return unclaimed, nil
}

// IsUnclaimed reports whether a composite has neither a claim nor a parent.
func IsUnclaimed(composite *unstructured.Unstructured) bool {
	return !xr.Nested(composite) && field.Text(composite.Object, "spec", "claimRef", "name") == ""
}

// Argument returns the arguments that name a claim or a composite in a command, as in "webapp/shop -n prod".
func Argument(u *unstructured.Unstructured) string {
	ref := strings.ToLower(u.GetKind()) + "/" + u.GetName()
	if u.GetNamespace() == "" {
		return ref
	}
	return ref + " -n " + u.GetNamespace()
}

// Title names a resource in a message, as in "WebApp prod/shop".
func Title(u *unstructured.Unstructured) string {
	return u.GetKind() + " " + strings.TrimPrefix(u.GetNamespace()+"/"+u.GetName(), "/")
}

// SpokeOfObject returns the name of the spoke that an Object delivers to.
func SpokeOfObject(object *unstructured.Unstructured) string {
	spec := objectv1.ObjectSpec{ProviderConfigRef: &objectv1.ConfigReference{Name: field.Text(object.Object, "spec", "providerConfigRef", "name")}}
	return spec.Spoke()
}

func matchesKind(names *extv1.CustomResourceDefinitionNames, group, given string) bool {
	given = strings.TrimSuffix(strings.ToLower(given), "."+group)
	return given == strings.ToLower(names.Kind) || given == names.Plural || slices.Contains(names.ShortNames, given)
}
