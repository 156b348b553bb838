package environment

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/placement"
)

// nextStatus returns the Environment's status, with its revisions as they are.
func nextStatus(env *fleetv1alpha1.Environment, all fleetv1alpha1.Environments, spokes []kubernetesv1alpha1.ProviderConfig, now time.Time) fleetv1alpha1.EnvironmentStatus {
	s := *env.Status.DeepCopy()
	s.ObservedGeneration, s.Spokes, s.ReachableSpokes = env.Generation, 0, 0
	selectors, refused := all.SpokeSelectors(), map[string]fleetv1alpha1.Membership{}
	for i := range spokes {
		m := selectors.Membership(fleetv1alpha1.SpokeMarksOf(&spokes[i]))
		if slices.Contains(m.Refused, env.Name) {
			refused[spokes[i].Name] = m
		}
		if !m.Admits(env.Name) {
			continue
		}
		if s.Spokes++; meta.IsStatusConditionTrue(spokes[i].Status.Conditions, keys.Reachable) {
			s.ReachableSpokes++
		}
	}

	reason, message := checkSpec(env, all)
	if reason == "" && len(refused) > 0 {
		reason, message = fleetv1alpha1.ReasonSpokeConflict, describeConflict(env.Name, refused)
	}
	c := status.New(keys.Ready, status.Of(reason == ""), reason, message)
	c.ObservedGeneration, c.LastTransitionTime = env.Generation, metav1.NewTime(now).Rfc3339Copy()
	if reason == "" {
		if c.Reason = keys.ReasonAvailable; s.Spokes == 0 {
			c.Message = "spec.spokes selects no ProviderConfig"
		}
	}
	status.Set(&s.Conditions, c)
	if reason == "" || reason == fleetv1alpha1.ReasonAfterNotFound || reason == fleetv1alpha1.ReasonSpokeConflict {
		meta.RemoveStatusCondition(&s.Conditions, keys.Stalled)
	} else {
		c.Type, c.Status = keys.Stalled, metav1.ConditionTrue
		status.Set(&s.Conditions, c)
	}
	return s
}

// checkSpec returns why the Environment's spec cannot be honoured, or no reason.
func checkSpec(env *fleetv1alpha1.Environment, all fleetv1alpha1.Environments) (reason, message string) {
	for _, namespace := range env.ClaimNamespaces() {
		if _, err := all.ForNamespace(namespace); err != nil {
			return fleetv1alpha1.ReasonNamespaceConflict, err.Error()
		}
	}
	if _, err := placement.RulesFor(all, env.ClaimNamespaces()[0], nil); err != nil {
		return fleetv1alpha1.ReasonInvalidSelector, err.Error()
	}
	if cycle := all.Cycle(env.Name); cycle != nil {
		return fleetv1alpha1.ReasonRolloutCycle, "spec.rollout.after goes round in a circle, so no new revision enters: " + strings.Join(cycle, " after ")
	}
	if after := env.After(); after != "" && all.Named(after) == nil {
		return fleetv1alpha1.ReasonAfterNotFound, fmt.Sprintf("spec.rollout.after names Environment %s, which does not exist, so no new revision enters", after)
	}
	return "", ""
}

// describeConflict returns the message for the spokes that an Environment selects and may not use.
func describeConflict(environment string, refused map[string]fleetv1alpha1.Membership) string {
	first := slices.Min(slices.Collect(maps.Keys(refused)))
	message := fmt.Sprintf("spec.spokes selects spoke %s, which %s and gets nothing from this one: narrow the selector, "+
		"or share the spoke with the annotation %s=%s, or move it by setting the annotation %s=%[4]s",
		first, refused[first], fleetv1alpha1.AnnotationSharedWith, environment, fleetv1alpha1.AnnotationOwners)
	if len(refused) > 1 {
		message += fmt.Sprintf("; the same goes for %d more", len(refused)-1)
	}
	return message
}
