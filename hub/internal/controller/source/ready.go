package source

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge/health"
)

// awaited names the conditions that must be True on the hub's own kinds. kstatus alone would call
// one ready before its controller had said anything.
func awaited(u *unstructured.Unstructured, composed bool) []string {
	kind := u.GroupVersionKind().GroupKind()
	switch {
	case composed, kind.Group == "kubernetes.crossplane.io" && kind.Kind == "Object":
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

// unready says why a resource is not ready, or is empty. composed marks a claim or a composite.
func unready(u *unstructured.Unstructured, composed bool) string {
	// Its readiness is its own to report. Waiting for it would deadlock a Source that applies itself.
	if u.GroupVersionKind().GroupKind() == sourceKind.GroupKind() {
		return ""
	}
	types := awaited(u, composed)
	if types == nil {
		if verdict := health.Judge(u, u.Object, nil); verdict.State != health.Healthy {
			return cmp.Or(verdict.Message, string(verdict.State))
		}
		return ""
	}
	reported := status.Conditions(u)
	// Ready speaks of whatever runs, which after an undo or a failure is not what the folder says.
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
	if composed {
		return rollingOut(u)
	}
	return ""
}

// rollingOut says how far a claim's change has come, while some copies have yet to get it or pass it.
func rollingOut(claim *unstructured.Unstructured) string {
	rollout := child(claim.Object, "status", "rollout")
	message, _ := rollout["message"].(string)
	// An XRD may have a status.rollout of its own, which has no change.
	if phase, _ := rollout["phase"].(string); rollout["change"] != nil && slices.Contains(unfinished, fleet.RolloutPhase(phase)) {
		return "its rollout is " + phase + ": " + message
	}
	return ""
}

var unfinished = []fleet.RolloutPhase{fleet.RolloutProgressing, fleet.RolloutPaused, fleet.RolloutWaiting}
