package composite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// A class says what an error asks of the controller. Greater ones matter more.
type class int

const (
	succeeded class = iota
	waiting         // a watch or a timer will end it
	stalled         // only a change can mend it
	failed          // try again, with back-off
	raced           // another writer was first: try again, and say nothing
)

func classify(err error) class {
	switch {
	case err == nil:
		return succeeded
	case apierrors.IsConflict(err):
		return raced
	case errors.As(err, new(*delay)) || blocked.IsWaiting(err):
		return waiting
	case errors.As(err, new(stall)) || errors.Is(err, errPaused) || fence.IsRefused(err):
		return stalled
	}
	return failed
}

const maxListed = 5

// facts are all that a composite's conditions depend on.
type facts struct {
	err      error
	deleting bool
	verdicts []verdict
	// rendered is set if ready and unready are known. Otherwise Ready stays as it was.
	rendered bool
	ready    bool
	unready  []string
	wasReady metav1.Condition
}

// A summary holds a composite's four conditions.
type summary struct {
	synced, ready, healthy, drifted metav1.Condition
	// passing is set for a state that is expected to end by itself, and silent if all that it
	// waits for is children that have yet to report.
	passing, silent bool
}

func summarise(f facts) summary {
	s := summary{synced: f.synced(), healthy: f.healthy(), drifted: f.drifted()}
	s.ready = f.readiness(s.healthy)
	s.synced.Type, s.ready.Type, s.healthy.Type, s.drifted.Type = keys.Synced, keys.Ready, keys.Healthy, keys.Drifted

	s.silent = slices.ContainsFunc(f.verdicts, func(v verdict) bool { return v.silent }) &&
		!slices.ContainsFunc(f.verdicts, func(v verdict) bool { return !v.silent && v.gravity() > 0 }) &&
		(f.err == nil || (f.deleting && !errors.Is(f.err, inuse.ErrInUse)))
	inTrouble := s.healthy.Status != metav1.ConditionTrue && (verdict{healthy: s.healthy}).gravity() > progressing("").gravity()
	failing := s.synced.Status == metav1.ConditionFalse && s.synced.Reason != keys.ReasonWaiting
	done := f.err == nil && s.healthy.Status == metav1.ConditionTrue
	// Others wait for Ready, so it does not wait for Healthy.
	turnedReady := s.ready.Status == metav1.ConditionTrue && f.wasReady.Status != metav1.ConditionTrue
	s.passing = !failing && !turnedReady && (f.deleting || (!inTrouble && !done))
	return s
}

func (f facts) synced() metav1.Condition {
	failure := metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonReconcileError}
	if classify(f.err) <= waiting {
		for _, v := range f.verdicts {
			if v.failure != nil && !f.deleting {
				failure.Reason, failure.Message = v.failure.Reason, v.failure.Message
				return failure
			}
		}
	}
	switch {
	case f.err == nil:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: keys.ReasonReconcileSuccess}
	case errors.Is(f.err, errPaused):
		failure.Reason = keys.ReasonReconcilePaused
	case errors.Is(f.err, errEmptyRender):
		failure.Reason = keys.ReasonEmptyRender
	case classify(f.err) == waiting:
		failure.Reason = keys.ReasonWaiting
	case fence.IsRefused(f.err):
		failure.Reason = fence.ReasonRefused
	}
	failure.Message = f.err.Error()
	return failure
}

// healthy is never True while the composite's own spec has not been carried out.
func (f facts) healthy() metav1.Condition {
	worst, unhealthy := healthy, 0
	for _, v := range f.verdicts {
		if v.gravity() > 0 {
			unhealthy++
		}
		if v.gravity() > worst.gravity() {
			worst = v
		}
	}
	switch own := classify(f.err); {
	case f.deleting:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonDeleting, Message: f.synced().Message}
	case errors.Is(f.err, errPaused):
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: keys.ReasonReconcilePaused, Message: f.err.Error()}
	case own > waiting:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: f.synced().Reason, Message: f.err.Error()}
	case own == waiting && worst.gravity() <= progressing("").gravity():
		return progressing("%v", f.err).healthy
	}
	c := metav1.Condition{Status: worst.healthy.Status, Reason: cmp.Or(worst.healthy.Reason, reasonDegraded), Message: worst.healthy.Message}
	if unhealthy > 1 {
		c.Message += fmt.Sprintf(" (and %d more)", unhealthy-1)
	}
	return c
}

func (f facts) drifted() metav1.Condition {
	if errors.Is(f.err, errPaused) {
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: keys.ReasonReconcilePaused}
	}
	var drifts []string
	for _, v := range f.verdicts {
		if v.drift != "" {
			drifts = append(drifts, v.drift)
		}
	}
	if len(drifts) == 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: status.ReasonInSync}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: status.ReasonDrifted, Message: listed(drifts, "; ")}
}

func (f facts) readiness(health metav1.Condition) metav1.Condition {
	c := metav1.Condition{Status: metav1.ConditionFalse, Reason: keys.ReasonCreating}
	switch {
	case f.deleting:
		c.Reason, c.Message = keys.ReasonDeleting, health.Message
	case !f.rendered && f.wasReady.Status == metav1.ConditionTrue, f.rendered && f.ready:
		c.Status, c.Reason = metav1.ConditionTrue, keys.ReasonAvailable
	case !f.rendered:
		c.Message = health.Message
	case len(f.unready) == 0:
		c.Message = "a function says that the composite is not ready"
	case health.Status == metav1.ConditionTrue:
		c.Message = "Unready resources: " + listed(f.unready, ", ")
	default:
		c.Message = "Unready resources: " + listed(f.unready, ", ") + ". " + health.Message
	}
	return c
}

func listed(items []string, separator string) string {
	if len(items) <= maxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s (and %d more)", strings.Join(items[:maxListed], separator), len(items)-maxListed)
}
