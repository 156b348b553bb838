package hubclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// ErrNoClaim says that a namespace has no claim of a name.
var ErrNoClaim = errors.New("no claim")

// Claim is a claim as it was last read.
type Claim struct {
	*unstructured.Unstructured
	// Kind is incomplete if the user may not read the XRD: only Kind.Claim is set, and xrdErr says why.
	Kind   xr.Kind
	xrdErr error
}

func (c Claim) String() string { return Title(c.Unstructured) }

// Ref returns KIND/NAME, which names the claim in a command together with -n.
func (c Claim) Ref() string { return strings.ToLower(c.GetKind()) + "/" + c.GetName() }

// DescendantLabels selects what was composed for the claim, and for any of another kind with the same name.
func (c Claim) DescendantLabels() client.MatchingLabels {
	return client.MatchingLabels{keys.LabelClaimNamespace: c.GetNamespace(), keys.LabelClaimName: c.GetName()}
}

// FindClaim returns the claim given as NAME or KIND/NAME. KIND is a kind, a plural or a short name,
// with or without its group.
func (h Client) FindClaim(ctx context.Context, namespace, given string) (Claim, error) {
	wanted, name, qualified := strings.Cut(given, "/")
	if !qualified {
		name = given
	}
	if name == "" {
		return Claim{}, fmt.Errorf("%q names no claim: give NAME or KIND/NAME", given)
	}
	kinds, err := h.claimKinds(ctx)
	if err != nil {
		return Claim{}, err
	}
	var found []Claim
	var spelled []string
	var refused error
	for _, k := range kinds {
		if qualified && !matchesKind(&k.names, k.gvk.Group, wanted) {
			continue
		}
		u, err := h.Read(ctx, k.gvk, types.NamespacedName{Namespace: namespace, Name: name})
		switch {
		case apierrors.IsForbidden(err):
			refused = cmp.Or(refused, err)
		case err != nil:
			return Claim{}, err
		case u != nil:
			if found, err = k.appendClaims(found, u); err != nil {
				return Claim{}, err
			}
			spelled = append(spelled, strings.ToLower(k.gvk.GroupKind().String())+"/"+name)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Claim{}, fmt.Errorf("namespace %s has several claims named %s: give one of %s", namespace, name, strings.Join(spelled, ", "))
	case refused != nil:
		return Claim{}, fmt.Errorf("namespace %s has no claim %s that you may read: %w", namespace, given, refused)
	}
	return Claim{}, fmt.Errorf("namespace %s has %w %s", namespace, ErrNoClaim, given)
}

// Claims returns the claims of every kind in the namespace or, for "", in all.
func (h Client) Claims(ctx context.Context, namespace string) ([]Claim, error) {
	xrds, err := h.ClaimXRDs(ctx)
	if err != nil {
		return nil, err
	}
	var claims []Claim
	for i := range xrds {
		all, err := h.ListAll(ctx, xrds[i].ClaimGVK(), client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		if claims, err = claimKindOf(&xrds[i]).appendClaims(claims, all...); err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// VisibleClaims is Claims for a user who may lack rights. It leaves out the kinds that they may not
// list, and looks in DefaultNamespace for those that they may not list everywhere. It fails if that leaves no kind.
func (h Client) VisibleClaims(ctx context.Context, namespace string) (claims []Claim, _ error) {
	kinds, err := h.claimKinds(ctx)
	if err != nil {
		return nil, err
	}
	var refused []string
	for _, k := range kinds {
		all, err := h.ListAll(ctx, k.gvk, client.InNamespace(namespace))
		if apierrors.IsForbidden(err) && namespace == "" && h.DefaultNamespace != "" {
			if all, err = h.ListAll(ctx, k.gvk, client.InNamespace(h.DefaultNamespace)); err == nil {
				h.Warnf("you may not list claims in every namespace, so this is about namespace %s", h.DefaultNamespace)
			}
		}
		if apierrors.IsForbidden(err) {
			if refused = append(refused, k.gvk.Kind); len(refused) < len(kinds) {
				continue
			}
			return nil, fmt.Errorf("you may list no claims there: give your namespace with -n (%w)", err)
		} else if err != nil {
			return nil, err
		}
		if claims, err = k.appendClaims(claims, all...); err != nil {
			return nil, err
		}
	}
	if len(refused) > 0 {
		h.Warnf("you may not list these kinds of claims: %s", strings.Join(refused, ", "))
	}
	return claims, nil
}

// Copies returns the claim's composites, sorted by spoke.
func (h Client) Copies(ctx context.Context, claim Claim) ([]*unstructured.Unstructured, error) {
	if claim.xrdErr != nil {
		return nil, claim.xrdErr
	}
	copies, err := h.ListAll(ctx, claim.Kind.Composite, claim.DescendantLabels())
	copies = slices.DeleteFunc(copies, func(c *unstructured.Unstructured) bool { return !xr.Binds(claim.Unstructured, c) })
	slices.SortStableFunc(copies, func(a, b *unstructured.Unstructured) int { return strings.Compare(xr.SpokeOf(a), xr.SpokeOf(b)) })
	return copies, err
}

// Report returns what the claim's status says of the cluster-scoped resources that concern it, or nil.
func (c Claim) Report() *fleetv1.ClaimReport {
	fields := field.Map(c.Object, "status", fleetv1.ReportField)
	report := &fleetv1.ClaimReport{}
	if fields == nil || c.Kind.AuthorsStatus(fleetv1.ReportField) || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, report) != nil {
		return nil
	}
	return report
}

// NoReportError is the error for a claim whose Report is needed but missing.
func (c Claim) NoReportError() error {
	return fmt.Errorf("the hub has not reported on %s in status.%s, and you may not read what that would tell of", c, fleetv1.ReportField)
}

// ReportedEnvironment returns the Environment in the Report, without the cost of reading the rest.
func (c Claim) ReportedEnvironment() string {
	return field.Text(c.Object, "status", fleetv1.ReportField, "environment")
}

// XRDDefinesStatus reports whether the XRD's author has defined status.placement or status.rollout.
// The hub then does not write that field.
func (c Claim) XRDDefinesStatus(name string) bool {
	if c.xrdErr == nil {
		return c.Kind.AuthorsStatus(name)
	}
	authored, _, _ := unstructured.NestedStringSlice(c.Object, "status", fleetv1.ReportField, "authored")
	return slices.Contains(authored, name)
}

// HasXRD reports whether the claim's XRD could be read, and Kind is therefore complete.
func (c Claim) HasXRD() bool { return c.xrdErr == nil }
