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

// Reasons of Healthy are those of package converge, so that they read the same from an Object up to its claim.
const (
	reasonHealthy     = string(converge.Healthy)
	reasonProgressing = string(converge.Progressing)
	reasonDegraded    = string(converge.Degraded)
)

// A childHealth is what one composed resource contributes to its composite's conditions.
type childHealth struct {
	healthy metav1.Condition
	// unreported is set while the resource's controller has not reported on its present generation.
	unreported bool
	// drift is its Drifted condition's message, if that is True.
	drift string
	// failure is why the resource, or a composite nested in it, cannot be rendered.
	failure *metav1.Condition
}

// A healthRank orders children from well to worst, so that a message names a cause and not one of its consequences.
type healthRank int

const (
	rankHealthy healthRank = iota
	rankUnreported
	rankProgressing
	rankUnknown
	rankFailing
	rankDegraded
)

func (h childHealth) rank() healthRank {
	switch c := h.healthy; {
	case c.Status == metav1.ConditionTrue:
		return rankHealthy
	case h.unreported:
		return rankUnreported
	case c.Status == metav1.ConditionFalse && (c.Reason == reasonProgressing || c.Reason == keys.ReasonWaiting):
		return rankProgressing
	case c.Status == metav1.ConditionUnknown:
		return rankUnknown
	case c.Reason != reasonDegraded:
		return rankFailing
	}
	return rankDegraded
}

func (h childHealth) unhealthy() bool { return h.rank() > rankHealthy }

var healthy = childHealth{healthy: metav1.Condition{Status: metav1.ConditionTrue, Reason: reasonHealthy}}

func progressing(format string, args ...any) childHealth {
	return childHealth{healthy: metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonProgressing, Message: fmt.Sprintf(format, args...)}}
}

func degraded(u *unstructured.Unstructured, why string) childHealth {
	return childHealth{healthy: metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonDegraded, Message: refTo(u).String() + ": " + why}}
}

// renderedHealth returns the health of each resource that a render wants, keeps or had to skip.
func renderedHealth(c composite, r *rendering, kinds definedKinds) (all []childHealth) {
	for _, d := range r.resources {
		if d.exists() {
			all = append(all, healthOf(d.Existing, kinds, d.Ready))
		}
	}
	for _, u := range r.plan.Keep {
		all = append(all, healthOf(u, kinds, false))
	}
	for _, skipped := range r.result.Skipped {
		all = append(all, skippedHealth(compositionName(c.object), skipped))
	}
	return all
}

// healthOf judges a child. ready is set if the Composition calls it ready.
func healthOf(u *unstructured.Unstructured, kinds definedKinds, ready bool) childHealth {
	switch {
	case kinds.reportsHealth(u.GroupVersionKind()):
		return reportedHealth(u)
	case isManagedResource(u):
		return managedResourceHealth(u, ready)
	}
	return statusHealth(u)
}

// reportedHealth reads the conditions that the hub wrote on an Object, a composite or a claim. Their
// messages already name spoke and resource, so they are passed on as they are, however deep the nesting.
func reportedHealth(u *unstructured.Unstructured) childHealth {
	h := childHealth{healthy: conditionOf(u, keys.Healthy)}
	if h.healthy.Status == "" || h.healthy.ObservedGeneration != u.GetGeneration() {
		h = progressing("waiting for %s", refTo(u))
		h.unreported = true
	}
	if h.healthy.Status != metav1.ConditionTrue && h.healthy.Message == "" {
		h.healthy.Message = refTo(u).String() + " is not healthy"
	}
	if drifted := conditionOf(u, keys.Drifted); drifted.Status == metav1.ConditionTrue {
		h.drift = cmp.Or(drifted.Message, refTo(u).String()+" has drifted")
	}
	synced := conditionOf(u, keys.Synced)
	if !isObject(u.GroupVersionKind()) && synced.Status == metav1.ConditionFalse && synced.ObservedGeneration == u.GetGeneration() &&
		synced.Reason != keys.ReasonWaiting && synced.Reason != keys.ReasonReconcilePaused {
		h.failure = &synced
	}
	return h
}

// managedResourceHealth reads a provider's resource by Crossplane's conditions.
func managedResourceHealth(u *unstructured.Unstructured, ready bool) childHealth {
	switch synced, own := conditionOf(u, keys.Synced), conditionOf(u, keys.Ready); {
	case synced.ObservedGeneration != 0 && synced.ObservedGeneration != u.GetGeneration():
		return progressing("waiting for the provider of %s", refTo(u))
	case synced.Status == metav1.ConditionFalse && synced.Reason != keys.ReasonReconcilePaused:
		return degraded(u, showableMessage(u, synced))
	case own.Status == metav1.ConditionTrue || (own.Status == "" && ready):
		return healthy
	case own.Reason == keys.ReasonUnavailable:
		return degraded(u, showableMessage(u, own))
	default:
		return progressing("%s: %s", refTo(u), cmp.Or(showableMessage(u, own), "its provider has not reported yet"))
	}
}

// showableMessage returns what may be passed on of a condition that another controller wrote.
func showableMessage(u *unstructured.Unstructured, c metav1.Condition) string {
	if redact.Withheld(u.Object) {
		return redact.Condition(c.Reason, c.Message)
	}
	return cmp.Or(c.Message, c.Reason)
}

// statusHealth judges any other kind by its status, as if it were on a spoke.
func statusHealth(u *unstructured.Unstructured) childHealth {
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

// skippedHealth stands for a resource that was left out of the render.
func skippedHealth(composition string, skipped render.Skipped) childHealth {
	if !skipped.Faulty {
		return progressing("resource %s: %s", skipped.Name, skipped.Reason)
	}
	fault := metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonReconcileError, Message: fmt.Sprintf(
		"Composition %q: resource %q: %s", composition, skipped.Name, skipped.Reason)}
	return childHealth{healthy: fault, failure: &fault}
}
