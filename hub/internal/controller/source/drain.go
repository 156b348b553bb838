package source

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
)

// A drainPlan is what to do about the spokes that have left the folder. A spoke is drained first and
// deleted last: a deletion could not be taken back if its file returned, and would revoke its agent.
type drainPlan struct {
	// start are the spokes whose drain has yet to begin.
	start []staleResource
	// prunable are the stale resources that wait for no drain.
	prunable []staleResource
	outcome  outcome
}

// planDrains does not wait for the gate: placement itself moves a copy only once its replacement is Healthy.
func planDrains(source string, stale []staleResource) (plan drainPlan) {
	var inUse []staleResource
	for _, r := range stale {
		if r.id.GroupKind != kindSpoke || r.stays() {
			continue
		}
		waitsFor := "the hub has yet to look what needs it"
		switch {
		case drainedBy(r.live) != source:
			plan.start = append(plan.start, r)
		case r.drained != nil && r.drained.Status == metav1.ConditionTrue:
			continue
		case r.drained != nil:
			waitsFor = r.drained.Message
		}
		plan.outcome.fail(pruningf("spoke %s has left the folder, and is deleted once it is drained: %s", r.id.Name, waitsFor))
		plan.outcome.transient, inUse = true, append(inUse, r)
	}
	// A drain can take days, so it holds up only the spoke and its credentials.
	plan.prunable = filter(stale, func(r staleResource) bool {
		return r.stays() || !slices.ContainsFunc(inUse, func(spoke staleResource) bool { return r.id == spoke.id || givesAccess(r.id, spoke.config) })
	})
	return plan
}

// givesAccess reports whether the hub may need a resource to reach a spoke, which is nil if it cannot be decoded.
func givesAccess(id folder.ID, spoke *spokev1.ProviderConfig) bool {
	switch {
	case stageOf(id.GroupKind) != stageCredentials:
		return false
	case spoke == nil:
		return true
	case id.GroupKind == kindSecret, id.GroupKind == kindSealedSecret:
		return slices.Contains(spoke.Secrets(), corev1.SecretReference{Namespace: id.Namespace, Name: id.Name})
	}
	return id.GroupKind != kindConfigMap && spoke.Spec.Credentials.Source == spokev1.SourceInjectedIdentity
}

// cancelDrains ends the drain of each spoke that is in the folder again, or that is no longer to be
// deleted. It brings the live state of those spokes up to date.
func cancelDrains(ctx context.Context, s *store.Store, source string, desired []*desiredResource, left leftovers) (err error) {
	for _, d := range desired {
		if drainedBy(d.live) != "" && d.heldBy == "" {
			if d.live, err = setDrainedBy(ctx, s, d.live, nil); err != nil {
				return err
			}
		}
	}
	for i, r := range left.stale {
		if r.id.GroupKind == kindSpoke && r.stays() && drainedBy(r.live) == source {
			if left.stale[i].live, err = setDrainedBy(ctx, s, r.live, nil); err != nil {
				return err
			}
		}
	}
	for _, spoke := range left.otherSpokes {
		if drainedBy(spoke) == source {
			if _, err := setDrainedBy(ctx, s, spoke, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// setDrainedBy starts a spoke's drain, or ends it if source is nil.
func setDrainedBy(ctx context.Context, s *store.Store, spoke *store.Item, source any) (*store.Item, error) {
	updated, err := annotate(ctx, s, spoke, keys.AnnotationPrunedBy, source)
	if err != nil {
		return nil, fmt.Errorf("annotate ProviderConfig %s: %w", spoke.Name, err)
	}
	return updated, nil
}
