package definition

import (
	"context"
	"encoding/json"
	"fmt"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/xcrd"
)

// annotationSettings, on a composite's CRD, holds what the CRD does not show of the XRD's spec that
// it was made from. With it the CRD is a record of the last edit that was carried out.
const annotationSettings = keys.StatePrefix + "definition-settings"

func settingsOf(xrd *v1.CompositeResourceDefinition) (string, error) {
	spec := xrd.Spec
	spec.Versions, spec.Conversion, spec.Metadata = nil, nil, nil
	text, err := json.Marshal(spec)
	return string(text), err
}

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
	if s.xrd, err = definitionIn(composite, xrd); err != nil {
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

// definitionIn returns the XRD with the spec that its composite's CRD was made from.
func definitionIn(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition) (*v1.CompositeResourceDefinition, error) {
	made := xrd.DeepCopy()
	var settings v1.CompositeResourceDefinitionSpec
	if json.Unmarshal([]byte(crd.Annotations[annotationSettings]), &settings) == nil && settings.Group == xrd.Spec.Group {
		settings.Versions = made.Spec.Versions
		made.Spec = settings
	}
	made.Spec.Scope = v1.ScopeLegacyCluster
	if want, err := xcrd.ForComposite(made); err == nil && sameJSON(want.Spec.Versions, crd.Spec.Versions) {
		return made, nil
	}
	var err error
	if made.Spec.Versions, err = xcrd.VersionsOf(crd); err != nil {
		return nil, fmt.Errorf("read the schema that is served: %w", err)
	}
	return made, nil
}
