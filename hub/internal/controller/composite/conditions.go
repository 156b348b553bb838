package composite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// maxListed bounds how many resources a message names.
const maxListed = 5

// facts are all that a composite's four main conditions depend on.
type facts struct {
	err      error
	deleting bool
	children []childHealth
	// rendered is set if ready and unready are known. Otherwise Ready stays as it was.
	rendered bool
	ready    bool
	unready  []string
	wasReady bool
}

func factsOf(out outcome, kinds definedKinds) facts {
	c, r := out.composite, out.rendering
	f := facts{err: out.err, deleting: c.deleting(), wasReady: conditionOf(c.object, keys.Ready).Status == metav1.ConditionTrue}
	if r == nil {
		for _, u := range out.children.existing() {
			f.children = append(f.children, healthOf(u, kinds, false))
		}
		return f
	}
	f.children, f.rendered, f.ready, f.unready = renderedHealth(c, r, kinds), true, r.plan.Ready, slices.Clone(r.plan.Unready)
	for _, d := range r.resources {
		// A resource that needs no readiness check must at least exist.
		if d.Ready && !d.exists() {
			f.ready, f.unready = false, append(f.unready, d.Name)
		}
	}
	return f
}

// A summary holds a composite's four main conditions.
type summary struct {
	synced, ready, healthy, drifted metav1.Condition
	// transient is set for a state that is expected to end by itself, and awaitsReports if all that it
	// waits for is children that have yet to report.
	transient, awaitsReports bool
}

func summarize(f facts) summary {
	s := summary{synced: f.synced(), healthy: f.healthy(), drifted: f.drifted()}
	s.ready = f.readiness(s.healthy)
	s.synced.Type, s.ready.Type, s.healthy.Type, s.drifted.Type = keys.Synced, keys.Ready, keys.Healthy, keys.Drifted

	s.awaitsReports = f.worstChild().rank() == rankUnreported && (f.err == nil || (f.deleting && !errors.Is(f.err, inuse.ErrInUse)))
	inTrouble := childHealth{healthy: s.healthy}.rank() > rankProgressing
	failing := s.synced.Status == metav1.ConditionFalse && s.synced.Reason != keys.ReasonWaiting
	done := f.err == nil && s.healthy.Status == metav1.ConditionTrue
	// Others wait for Ready, so it does not wait for Healthy.
	turnedReady := s.ready.Status == metav1.ConditionTrue && !f.wasReady
	s.transient = !failing && !turnedReady && (f.deleting || (!inTrouble && !done))
	return s
}

func (f facts) worstChild() childHealth {
	worst := healthy
	for _, h := range f.children {
		if h.rank() > worst.rank() {
			worst = h
		}
	}
	return worst
}

// synced reports the composite's own failure, or else a nested composite's, or else a wait.
func (f facts) synced() metav1.Condition {
	for _, h := range f.children {
		if h.failure != nil && !f.deleting && severityOf(f.err) <= waiting {
			return metav1.Condition{Status: metav1.ConditionFalse, Reason: h.failure.Reason, Message: h.failure.Message}
		}
	}
	if f.err == nil {
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: keys.ReasonReconcileSuccess}
	}
	c := metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonReconcileError, Message: f.err.Error()}
	if b := blocked.As(f.err); b != nil {
		c.Reason = b.Reason
	}
	return c
}

// healthy is never True while the composite's own spec has not been carried out.
func (f facts) healthy() metav1.Condition {
	worst := f.worstChild()
	switch own := severityOf(f.err); {
	case f.deleting:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonDeleting, Message: f.synced().Message}
	case hasReason(f.err, keys.ReasonReconcilePaused):
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: keys.ReasonReconcilePaused, Message: f.err.Error()}
	case own > waiting:
		return f.synced()
	case own == waiting && worst.rank() <= rankProgressing:
		return progressing("%v", f.err).healthy
	}
	c := metav1.Condition{Status: worst.healthy.Status, Reason: cmp.Or(worst.healthy.Reason, reasonDegraded), Message: worst.healthy.Message}
	others := -1
	for _, h := range f.children {
		if h.unhealthy() {
			others++
		}
	}
	if others > 0 {
		c.Message += fmt.Sprintf(" (and %d more)", others)
	}
	return c
}

func (f facts) drifted() metav1.Condition {
	if hasReason(f.err, keys.ReasonReconcilePaused) {
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: keys.ReasonReconcilePaused}
	}
	var drifts []string
	for _, h := range f.children {
		if h.drift != "" {
			drifts = append(drifts, h.drift)
		}
	}
	if len(drifts) == 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: status.ReasonInSync}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: status.ReasonDrifted, Message: joinBounded(drifts, "; ")}
}

func (f facts) readiness(healthy metav1.Condition) metav1.Condition {
	c := metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonCreating}
	switch {
	case f.deleting:
		c.Reason, c.Message = keys.ReasonDeleting, healthy.Message
	case !f.rendered && f.wasReady, f.rendered && f.ready:
		c.Status, c.Reason = metav1.ConditionTrue, keys.ReasonAvailable
	case !f.rendered:
		c.Message = healthy.Message
	case len(f.unready) == 0:
		c.Message = "a function says that the composite is not ready"
	case healthy.Status == metav1.ConditionTrue:
		c.Message = "Unready resources: " + joinBounded(f.unready, ", ")
	default:
		c.Message = "Unready resources: " + joinBounded(f.unready, ", ") + ". " + healthy.Message
	}
	return c
}

func joinBounded(items []string, separator string) string {
	if len(items) <= maxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s (and %d more)", strings.Join(items[:maxListed], separator), len(items)-maxListed)
}

// pauseCondition returns keys.ReconcilePaused, by which a rollout counts its deadline from the end of
// a pause. A composite that has never been paused has none.
func pauseCondition(healthy, was metav1.Condition) (_ metav1.Condition, set bool) {
	if healthy.Reason == keys.ReasonReconcilePaused {
		return metav1.Condition{Type: keys.ReconcilePaused, Status: metav1.ConditionTrue, Reason: "Paused"}, true
	}
	return metav1.Condition{Type: keys.ReconcilePaused, Status: metav1.ConditionFalse, Reason: "Resumed"}, was.Status != ""
}

// unsupportedFields names the fields of a composite and its Composition that are set and have no effect.
func unsupportedFields(composite *unstructured.Unstructured, composition *v1.CompositionSpec) (fields []string) {
	if field.Get(composite.Object, "spec", "publishConnectionDetailsTo") != nil {
		fields = append(fields, "spec.publishConnectionDetailsTo")
	}
	// Crossplane gives every Composition the store "default".
	if ref := composition.PublishConnectionDetailsWithStoreConfigRef; ref != nil && ref.Name != "default" {
		fields = append(fields, "the Composition's spec.publishConnectionDetailsWithStoreConfigRef")
	}
	if e := composition.Environment; e != nil && e.Policy != nil && e.Policy.Resolve == "IfNotPresent" {
		fields = append(fields, "the Composition's spec.environment.policy.resolve")
	}
	return fields
}
