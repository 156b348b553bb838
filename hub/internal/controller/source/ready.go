package source

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge/health"
)

// readyConditions names the conditions that must be True on the hub's own kinds. kstatus alone would call
// one ready before its controller had said anything.
func readyConditions(u *unstructured.Unstructured, ofXRD bool) []string {
	kind := u.GroupVersionKind().GroupKind()
	switch {
	case ofXRD, kind == kindObject:
		return []string{keys.Ready}
	case kind == kindXRD:
		return []string{"Established"}
	case kind == kindSealedSecret:
		return []string{keys.Synced}
	case kind.Group == "pkg.crossplane.io" && (kind.Kind == "Provider" || kind.Kind == "Configuration"):
		return []string{"Installed", keys.Healthy}
	}
	return nil
}

// unready says why a resource is not ready, or is empty. ofXRD is true for a claim or a composite.
func unready(u *unstructured.Unstructured, ofXRD bool) string {
	// A Source reports its own readiness. Waiting for that would deadlock a Source that applies itself.
	if u.GroupVersionKind().GroupKind() == fence.SourceKind.GroupKind() {
		return ""
	}
	types := readyConditions(u, ofXRD)
	if types == nil {
		if verdict := health.Judge(u, u.Object, nil); verdict.State != health.Healthy {
			return cmp.Or(verdict.Message, string(verdict.State))
		}
		return ""
	}
	reported := status.Conditions(u)
	// Ready describes what is running. After an undo or a failure that is not what the folder says, and Synced is False.
	if c := meta.FindStatusCondition(reported, keys.Synced); c != nil && c.Status == metav1.ConditionFalse && c.ObservedGeneration == u.GetGeneration() {
		return cmp.Or(c.Message, c.Reason, "it is not "+keys.Synced)
	}
	for _, conditionType := range types {
		switch c := meta.FindStatusCondition(reported, conditionType); {
		case c == nil, c.ObservedGeneration != 0 && c.ObservedGeneration < u.GetGeneration():
			return "it has not been reconciled yet"
		case c.Status != metav1.ConditionTrue:
			return cmp.Or(c.Message, c.Reason, "it is not "+conditionType)
		}
	}
	if ofXRD {
		return rollingOut(u)
	}
	return ""
}

// rollingOut says how far a claim's change has come, while some copies have yet to get it or pass it.
func rollingOut(claim *unstructured.Unstructured) string {
	rollout := field.Map(claim.Object, "status", "rollout")
	// An XRD may have a status.rollout of its own, which has no change.
	if phase := field.Text(rollout, "phase"); rollout["change"] != nil && slices.Contains(unfinished, fleet.RolloutPhase(phase)) {
		return "its rollout is " + phase + ": " + field.Text(rollout, "message")
	}
	return ""
}

var unfinished = []fleet.RolloutPhase{fleet.RolloutProgressing, fleet.RolloutPaused, fleet.RolloutWaiting}
