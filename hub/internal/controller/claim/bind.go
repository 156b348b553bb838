package claim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const (
	// restoreGrace is how long a restored claim waits for its composites before it makes new ones.
	restoreGrace = 5 * time.Minute
	// foreignRecheck is how often a claim looks again at a composite or a Secret that is another's. The
	// events of such a resource queue only its owner.
	foreignRecheck = 10 * time.Second
)

// checkUnbound returns nil if the claim may take the composite that its spec.resourceRef names. As in
// Crossplane it may take one that has no claim, but not on a fenced hub, where such a composite may
// reach any Environment.
func checkUnbound(claim, composite *unstructured.Unstructured, fenced, hasCopies bool) error {
	var why string
	switch {
	case xr.Binds(claim, composite):
		return errStale
	case xr.Nested(composite):
		why = "is part of another composite"
	case field.Text(composite.Object, "spec", "claimRef", "name") != "" || composite.GetAnnotations()[xr.AnnotationCopy] != "":
		why = "belongs to another claim"
	case fenced:
		why = "an administrator made, and whose spec.claimRef does not name this claim"
	case hasCopies:
		why = "is not the composite that this claim has"
	default:
		return nil
	}
	return &blocked.Error{
		Stalled: true, Reason: reasonForeignComposite, RecheckAfter: foreignRecheck,
		Err: fmt.Errorf("spec.resourceRef names %s %s, which %s", composite.GetKind(), composite.GetName(), why),
	}
}

// waitForRestore holds a claim that a restore brought back before its composites. New ones would take
// their names, and the restore would then skip the real ones, with their first UIDs and references.
func waitForRestore(s *snapshot, p *placementPlan) error {
	binding, named := xr.ReadBinding(s.claim), xr.ResourceRef(s.claim)
	left := s.claim.GetCreationTimestamp().Add(restoreGrace).Sub(s.now)
	restored := named != "" && binding.UID != s.claim.GetUID() && s.claim.GetGeneration() <= 1 &&
		controllerutil.ContainsFinalizer(s.claim, keys.FinalizerClaim)
	if !restored || left <= 0 {
		return nil
	}
	missing := s.copies.byKey[compositeKey(named)] == nil ||
		slices.ContainsFunc(binding.Spokes, func(spoke string) bool { return s.copies.on(spoke) == nil }) ||
		binding.UID != "" && !p.rules.Counted() && len(p.Add) > 0
	if !missing {
		return nil
	}
	return blocked.WaitingUpTo(left, "the claim has been restored, and waits up to %s for its composites before it makes new ones", restoreGrace)
}

// boundClaim returns the claim with all that the hub stores on it outside its status.
func boundClaim(s *snapshot, p *plan) (*unstructured.Unstructured, error) {
	next := s.claim.DeepCopy()
	firstTime := controllerutil.AddFinalizer(next, keys.FinalizerClaim)
	spec := field.Map(next.Object, "spec")
	if spec == nil {
		spec = map[string]any{}
		next.Object["spec"] = spec
	}
	if name := s.copies.primaryKey.Name; name != "" && name != xr.ResourceRef(s.claim) {
		spec["resourceRef"] = map[string]any{"apiVersion": s.kind.Composite.GroupVersion().String(), "kind": s.kind.Composite.Kind, "name": name}
	}
	if p.target.composition != "" {
		spec["compositionRef"] = map[string]any{"name": p.target.composition}
	}
	// Under a rollout policy the revision is in status.rollout, and the spec stays as its author wrote it.
	if p.target.revision != "" && !p.hasRolloutPolicy() && !s.kind.Manual(s.claim) {
		spec["compositionRevisionRef"] = map[string]any{"name": p.target.revision}
	}
	if primary := s.copies.primary(); primary != nil && primary.externalName != "" && !p.placement.placed {
		annotate(next, keys.AnnotationExternalName, primary.externalName)
	}
	if binding, spokes := xr.ReadBinding(s.claim), p.placement.chosenSpokes(s.copies); firstTime || !slices.Equal(spokes, binding.Spokes) {
		if firstTime {
			binding.UID = "" // Without the finalizer, the annotation may be a copy of another claim's.
		}
		stored, err := json.Marshal(xr.Binding{UID: cmp.Or(binding.UID, s.claim.GetUID()), Spokes: spokes})
		if err != nil {
			return nil, fmt.Errorf("encode the claim's binding: %w", err)
		}
		annotate(next, xr.AnnotationBinding, string(stored))
	}
	if p.rollout != nil {
		return next, storeHistory(next, p.rollout.history)
	}
	return next, nil
}

func annotate(u *unstructured.Unstructured, key, value string) {
	field.Put(u.Object, value, "metadata", "annotations", key)
}
