package hubclient

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/xr"
)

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
