package author

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// chooseComposition takes the only Composition, or selects among several as the hub would.
func chooseComposition(subject manifest.Document, xrd *xpv1.CompositeResourceDefinition, all []xpv1.Composition) (int, error) {
	if len(all) == 1 {
		return 0, nil
	}
	if xrd == nil {
		return 0, fmt.Errorf("there are %d Compositions: give one, or give --xrd so that one can be selected", len(all))
	}
	name, err := xr.SelectComposition(xrd, subject.Unstructured, all)
	i := slices.IndexFunc(all, func(c xpv1.Composition) bool { return c.Name == name })
	if err == nil && i < 0 {
		err = fmt.Errorf("%s selects the Composition %s, which was not given", subject.GetName(), name)
	}
	return i, err
}

// composite returns the subject as the hub would store it, or the composite of a claim.
func (l *loader) composite(subject manifest.Document, xrd *xpv1.CompositeResourceDefinition, composition *xpv1.Composition, fleet fleetInputs) (*unstructured.Unstructured, error) {
	u := subject.DeepCopy()
	kind := xr.Kind{Claim: u.GroupVersionKind(), Composite: composition.Spec.CompositeTypeRef.GroupVersionKind()}
	isComposite := kind.Claim.GroupKind() == kind.Composite.GroupKind()
	if xrd != nil && xrd.CompositeGVK().GroupKind() != kind.Composite.GroupKind() || xrd == nil && !isComposite && !looksLikeClaim(u, kind) {
		return nil, subject.Errorf("kind", "the Composition %s is for %s, not %s (for a claim, give its XRD with --xrd)",
			composition.Name, kind.Composite.GroupKind(), kind.Claim.GroupKind())
	}
	if xrd != nil {
		unknown, err := offline.ApplyDefaults(xrd, u)
		if err == nil {
			kind, err = xr.KindOf(xrd)
		}
		if err != nil {
			return nil, subject.Errorf("", "%w", err)
		}
		for _, path := range unknown {
			l.warn(subject.Errorf(path, "%s is not in the XRD, and the hub would drop it", path).Error())
		}
	}
	switch {
	case isComposite && fleet.namespace+fleet.spoke != "":
		return nil, subject.Errorf("kind", "--namespace and --spoke are for a claim, and %s is a composite", u.GetKind())
	case isComposite && len(fleet.environments) > 0:
		l.warn(fmt.Sprintf("an Environment applies to claims, and %s is a composite, so none is used", u.GetKind()))
		fallthrough
	case isComposite:
		return u, nil
	}
	composite, err := fleet.compositeFor(kind, u, l.warn)
	if err == nil && xrd != nil {
		_, err = offline.ApplyDefaults(xrd, composite)
	}
	return composite, err
}

// looksLikeClaim guesses, when there is no XRD to ask.
func looksLikeClaim(u *unstructured.Unstructured, kind xr.Kind) bool {
	claim, composite := strings.TrimSuffix(kind.Claim.Kind, "Claim"), kind.Composite.Kind
	named := composite == claim || composite == "X"+claim || composite == "Composite"+claim
	return kind.Claim.Group == kind.Composite.Group && (named || u.GetNamespace() != "")
}
