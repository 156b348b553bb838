package definition

import (
	"context"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A serving is what the API server serves for an XRD.
type serving struct {
	// xrd has the spec that the CRDs were made from, which is not the latest while an edit is refused.
	xrd                *v1.CompositeResourceDefinition
	composites, claims bool
}

// readServing goes by the CRDs alone, so that a hub which has just started finds the same as one
// that saw the edit.
func (r *reconciler) readServing(ctx context.Context, xrd *v1.CompositeResourceDefinition) (serving, error) {
	s := serving{xrd: xrd}
	composite, err := r.readCRD(ctx, xrd, compositeCRD(xrd).name)
	if err != nil || !mayServe(composite, xrd) {
		return s, err
	}
	if s.xrd, err = served.In(composite, xrd); err != nil {
		return serving{}, err
	}
	if s.composites = serves(composite, s.xrd.CompositeGVK()); !s.composites || !s.xrd.OffersClaim() {
		return s, nil
	}
	id := claimCRD(s.xrd)
	claim, err := r.readCRD(ctx, xrd, id.name)
	s.claims = serves(claim, id.kind) && claim.Spec.Scope == extv1.NamespaceScoped && checkOwner(claim, s.xrd, id) == nil
	return s, err
}

// mayServe reports whether the hub's controllers understand the composites of a CRD. On those of
// another shape they would find no resourceRefs, and take every composed resource for a stray.
func mayServe(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition) bool {
	if crd == nil || checkOwner(crd, xrd, compositeCRD(xrd)) != nil || xcrd.ScopeOf(crd) != v1.ScopeLegacyCluster {
		return false
	}
	// The CRD of a deleted XRD is never adopted, and its composites must still be able to go.
	return crd.Annotations[annotationDefinition] == xrd.Name || xrd.DeletionTimestamp != nil && len(xcrd.Validate(xrd)) == 0
}
