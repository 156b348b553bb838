package claim

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A target is what every copy should come to run.
type target struct {
	template xr.Template
	// id is the template's ID.
	id string
	// composition is "" while none matches. Revision is the one that a new copy starts on, if any.
	composition, revision string
	// pinned is whether the claim, and not its Environment, chose the revision.
	pinned bool
}

// findEnvironment returns the claim's Environment, or nil. It stalls a claim whose Environment is
// ambiguous or gone: going on would take the Environment's values and pinned revision away from what runs.
func findEnvironment(all fleetv1alpha1.Environments, s *snapshot) (*fleetv1alpha1.Environment, error) {
	env, err := all.ForNamespace(s.claim.GetNamespace())
	if err != nil {
		return nil, blocked.Stalledf(reasonFenced, "%w", err)
	}
	if i := slices.IndexFunc(s.copies.list, func(c *composite) bool { return c.environment != "" && !c.deleting }); env == nil && i >= 0 {
		c := s.copies.list[i]
		return nil, blocked.Stalledf(reasonFenced, "namespace %s has left Environment %s, so nothing more is changed: list it in an Environment again, or remove the annotation %s from %s %s",
			s.claim.GetNamespace(), c.environment, xr.AnnotationEnvironment, s.kind.Composite.Kind, c.key.Name)
	}
	return env, nil
}

// chooseComposition keeps the Composition that the primary has, unless the claim or the XRD names one.
// If none matches it returns "": as in Crossplane the composite is made all the same, and reports
// that itself. A gated claim waits instead, since its composite must not start without a pinned revision.
func chooseComposition(xrd *apiextensionsv1.CompositeResourceDefinition, claim *unstructured.Unstructured, primary *composite,
	all []apiextensionsv1.Composition, gated bool,
) (string, error) {
	if primary != nil && primary.composition != "" && xrd.Spec.EnforcedCompositionRef == nil && field.Text(claim.Object, "spec", "compositionRef", "name") == "" {
		return primary.composition, nil
	}
	name, err := xr.SelectComposition(xrd, claim, all)
	if err != nil && gated {
		return "", blocked.Waitingf("%w", err)
	}
	return name, nil
}

// A revisionRequest is what a claim says about the revision of its Composition.
type revisionRequest struct {
	composition string
	// manual is whether its update policy is Manual. Only then can it have named a revision.
	manual   bool
	named    string
	selector labels.Set
	// running is the primary's revision, if that is of the same Composition.
	running string
}

// A revisionOffer is what an Environment with a rollout policy has for a revisionRequest.
type revisionOffer struct {
	// known is whether any revision of the Composition has entered, and current is the latest that has.
	known   bool
	current string
	// fallsBack is whether current was undone, and the claim is to get the one before.
	fallsBack bool
	// best is the revision for a request that names none, or "" if none matches its selector.
	best string
	// namedExists and namedAdmitted describe the revision that the request names.
	namedExists, namedAdmitted bool
}

// ungatedTarget is for a claim without a rollout policy, whose composites follow revisions by themselves.
func ungatedTarget(template xr.Template, q revisionRequest) target {
	t := target{template: template, composition: q.composition}
	if q.composition != "" {
		template.SetComposition(q.composition)
		t.revision = cmp.Or(q.named, q.running)
	}
	t.id = template.ID()
	return t
}

// gatedTarget pins the copies to a revision that has entered the Environment. A claim cannot get past
// the gates by naming a revision itself.
func gatedTarget(template xr.Template, q revisionRequest, offer revisionOffer, environment string) (target, error) {
	revision := offer.best
	switch {
	case !offer.known:
		return target{}, blocked.Waitingf("Environment %s has no revision of Composition %s yet", environment, q.composition)
	case q.named != "" && !offer.namedExists:
		return target{}, blocked.Waitingf("CompositionRevision %s does not exist", q.named)
	case q.named != "" && !offer.namedAdmitted:
		return target{}, blocked.Stalledf(reasonNotPromoted, "CompositionRevision %s has not entered Environment %s, which runs %s", q.named, environment, offer.current)
	case q.named != "":
		revision = q.named
	case q.manual && q.running != "" && (q.running != offer.current || !offer.fallsBack):
		revision = q.running
	case revision == "":
		return target{}, blocked.Waitingf("no revision of Composition %s with the labels %s has entered Environment %s", q.composition, q.selector, environment)
	}
	template.SetComposition(q.composition)
	template.Pin(revision)
	return target{template: template, id: template.ID(), composition: q.composition, revision: revision, pinned: q.manual || len(q.selector) > 0}, nil
}
