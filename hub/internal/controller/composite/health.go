package composite

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/health"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Reasons of Healthy are the engine's, so that they read the same from an Object up to its claim.
const (
	reasonHealthy     = string(converge.Healthy)
	reasonProgressing = string(converge.Progressing)
	reasonDegraded    = string(converge.Degraded)
)

// A verdict is what one composed resource contributes to its composite's conditions.
type verdict struct {
	healthy metav1.Condition
	// silent is set while the resource's controller has not reported on its present generation.
	silent bool
	// drift is its Drifted condition's message, if that is True.
	drift string
	// failure is why the resource, or a composite nested in it, cannot be rendered.
	failure *metav1.Condition
}

func progressing(format string, args ...any) verdict {
	return verdict{healthy: metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonProgressing, Message: fmt.Sprintf(format, args...)}}
}

var healthy = verdict{healthy: metav1.Condition{Status: metav1.ConditionTrue, Reason: reasonHealthy}}

// judgeOwn reads an Object or a composite. Its message already names spoke and resource, so it is
// passed on as it is, however deep the nesting.
func judgeOwn(u *unstructured.Unstructured) verdict {
	v := verdict{healthy: conditionOf(u, keys.Healthy)}
	if v.healthy.Status == "" || v.healthy.ObservedGeneration != u.GetGeneration() {
		v = progressing("waiting for %s", refTo(u))
		v.silent = true
	}
	if v.healthy.Status != metav1.ConditionTrue && v.healthy.Message == "" {
		v.healthy.Message = refTo(u).String() + " is not healthy"
	}
	if drifted := conditionOf(u, keys.Drifted); drifted.Status == metav1.ConditionTrue {
		v.drift = cmp.Or(drifted.Message, refTo(u).String()+" has drifted")
	}
	synced := conditionOf(u, keys.Synced)
	if !isObject(u.GroupVersionKind()) && synced.Status == metav1.ConditionFalse && synced.ObservedGeneration == u.GetGeneration() &&
		synced.Reason != keys.ReasonWaiting && synced.Reason != keys.ReasonReconcilePaused {
		v.failure = &synced
	}
	return v
}

// judgeOther reads a provider's resource by Crossplane's conditions, and any other as one on a spoke.
// ready is the Composition's own word on it.
func judgeOther(u *unstructured.Unstructured, ready bool) verdict {
	synced, own := conditionOf(u, keys.Synced), conditionOf(u, keys.Ready)
	stale := func(c metav1.Condition) bool {
		return c.ObservedGeneration != 0 && c.ObservedGeneration != u.GetGeneration()
	}
	switch {
	case !isProvided(u):
		return judgeByStatus(u)
	case stale(synced):
		return progressing("waiting for the provider of %s", refTo(u))
	case synced.Status == metav1.ConditionFalse && synced.Reason != keys.ReasonReconcilePaused:
		return degraded(u, wordsOf(u, synced))
	case own.Status == metav1.ConditionTrue || (own.Status == "" && ready):
		return healthy
	case own.Reason == keys.ReasonUnavailable:
		return degraded(u, wordsOf(u, own))
	}
	return progressing("%s: %s", refTo(u), cmp.Or(wordsOf(u, own), "its provider has not reported yet"))
}

// wordsOf returns what may be passed on of a condition that another controller wrote.
func wordsOf(u *unstructured.Unstructured, c metav1.Condition) string {
	if redact.Withheld(u.Object) {
		return redact.Condition(c.Reason, c.Message)
	}
	return cmp.Or(c.Message, c.Reason)
}

func judgeByStatus(u *unstructured.Unstructured) verdict {
	v := health.Judge(u, u.Object, nil)
	if redact.Withheld(u.Object) {
		v.Message = v.Summary
	}
	switch v.State {
	case health.Healthy:
		return healthy
	case health.Progressing:
		return progressing("%s: %s", refTo(u), v.Message)
	}
	return degraded(u, v.Message)
}

// judgeSkipped reads a resource that was left out of the composite's render.
func judgeSkipped(composite *unstructured.Unstructured, skipped render.Skipped) verdict {
	if !skipped.Faulty {
		return progressing("resource %s: %s", skipped.Name, skipped.Reason)
	}
	fault := metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonReconcileError, Message: fmt.Sprintf(
		"Composition %q: resource %q: %s", text(composite.Object, "spec", "compositionRef", "name"), skipped.Name, skipped.Reason)}
	return verdict{healthy: fault, failure: &fault}
}

func degraded(u *unstructured.Unstructured, why string) verdict {
	return verdict{healthy: metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonDegraded, Message: refTo(u).String() + ": " + why}}
}

// gravity orders verdicts, so that the message is a cause and not one of its consequences.
func (v verdict) gravity() int {
	switch {
	case v.healthy.Status == metav1.ConditionTrue:
		return 0
	case v.silent:
		return 1
	case v.healthy.Status == metav1.ConditionFalse && (v.healthy.Reason == reasonProgressing || v.healthy.Reason == keys.ReasonWaiting):
		return 2
	case v.healthy.Status == metav1.ConditionUnknown:
		return 3
	case v.healthy.Reason != reasonDegraded:
		return 4
	}
	return 5
}

// conditionOf returns a resource's condition, or an empty one.
func conditionOf(u *unstructured.Unstructured, kind string) metav1.Condition {
	conditions, _ := dig(u.Object, "status", "conditions").([]any)
	for _, c := range conditions {
		if text(c, "type") == kind {
			generation, _ := dig(c, "observedGeneration").(int64)
			return metav1.Condition{
				Type: kind, Status: metav1.ConditionStatus(text(c, "status")), Reason: text(c, "reason"),
				Message: text(c, "message"), ObservedGeneration: generation,
			}
		}
	}
	return metav1.Condition{}
}
