package composite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/content/safetemplate"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
)

// A passing state is written once it has lasted passingDelay, or busyDelay if the hub is merely behind.
const (
	passingDelay = time.Second
	busyDelay    = 30 * time.Second
	// overtimeRetry is when a render that ran out of time is tried again: the hub may only have been starved.
	overtimeRetry = 2 * time.Minute
	// queuedRetry is the same for one that lost time to the templates of others, and is probably not at fault.
	queuedRetry = time.Second
	// minTTL bounds how often a function's answer can ask to be renewed.
	minTTL     = 5 * time.Second
	maxMessage = 4096
)

// report writes the outcome of a turn to the composite's status, and says when to come again.
func (t *turn) report(ctx context.Context, outcome error) (again time.Duration, err error) {
	if errors.Is(outcome, errReleased) {
		return 0, nil
	}
	if classify(outcome) == raced || ctx.Err() != nil {
		return 0, outcome
	}
	wait, _ := errors.AsType[*delay](outcome)
	if wait != nil && wait.quiet {
		return wait.until, nil
	}
	again, err = t.writeStatus(ctx, outcome)
	if apierrors.IsInvalid(err) && t.status != nil {
		outcome, t.status = stallf("the Composition set a status that the XRD refuses: %w", err), nil
		again, err = t.writeStatus(ctx, outcome)
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return 0, fmt.Errorf("write status: %w", err)
	case classify(outcome) == failed:
		return 0, errors.New(t.redact(outcome.Error()))
	}
	if wait != nil {
		again = sooner(again, wait.until)
	}
	if errors.Is(outcome, safetemplate.ErrQueued) {
		again = sooner(again, queuedRetry)
	} else if errors.Is(outcome, context.DeadlineExceeded) {
		again = sooner(again, overtimeRetry)
	}
	if t.plan != nil && t.result.TTL > 0 {
		again = sooner(again, max(t.result.TTL, minTTL))
	}
	return again, nil
}

func sooner(a, b time.Duration) time.Duration { return cmp.Or(min(a, b), a, b) }

func (t *turn) writeStatus(ctx context.Context, outcome error) (again time.Duration, err error) {
	stored := storedStatus(t.stored)
	status := stored
	if t.plan != nil && t.status != nil {
		status = t.status
	}
	status = runtime.DeepCopyJSON(status)
	// The next render may be waiting for the author's fields.
	urgent := !sameJSON(status, stored)
	if urgent {
		ctx = validating(ctx, "status", status, stored, status)
		t.rewrote = true
		t.memory.unsteady++
	} else {
		t.memory.unsteady = 0
	}
	s := summarise(t.facts(outcome))
	t.setConditions(status, s)
	if t.memory.published != "" {
		nested(status, "connectionDetails")["lastPublishedTime"] = t.memory.published
	}
	if sameJSON(status, stored) {
		t.memory.passingSince = time.Time{}
		return 0, nil
	}
	if wait := t.putOff(s); wait > 0 && !urgent {
		return wait, nil
	}
	next := &unstructured.Unstructured{Object: maps.Clone(t.stored.Object)}
	next.Object["status"] = status
	if _, err := t.h.Store.UpdateStatus(ctx, next, ownManager); err != nil {
		return 0, err
	}
	t.memory.passingSince, t.memory.published = time.Time{}, ""
	t.warn()
	return 0, nil
}

// putOff returns how long to wait before writing a summary, in the hope that it will have passed.
func (t *turn) putOff(s summary) time.Duration {
	was := conditionOf(t.stored, keys.Healthy)
	if !s.passing || (was.Status == metav1.ConditionTrue && was.ObservedGeneration == t.stored.GetGeneration()) {
		return 0
	}
	if t.memory.passingSince.IsZero() {
		t.memory.passingSince = time.Now()
	}
	lasted := time.Since(t.memory.passingSince)
	// A child's own passing state would have been written by now, unless its controller is behind.
	if (t.queue.Busy() || s.silent) && lasted < busyDelay {
		return max(passingDelay, lasted)
	}
	return passingDelay - lasted
}

func (t *turn) facts(outcome error) facts {
	f := facts{err: outcome, deleting: t.stored.GetDeletionTimestamp() != nil, wasReady: conditionOf(t.stored, keys.Ready)}
	judge := func(u *unstructured.Unstructured, ready bool) {
		if t.defined.reportsHealth(u.GroupVersionKind()) {
			f.verdicts = append(f.verdicts, judgeOwn(u))
		} else {
			f.verdicts = append(f.verdicts, judgeOther(u, ready))
		}
	}
	if t.plan == nil {
		for _, c := range t.found {
			if c.live != nil {
				judge(c.live, false)
			}
		}
		return f
	}
	f.rendered, f.ready, f.unready = true, t.plan.Ready, slices.Clone(t.plan.Unready)
	for _, p := range t.parts {
		if p.Existing != nil {
			judge(p.Existing, p.Ready)
		}
		// A resource that needs no readiness check must at least exist.
		if p.Existing == nil && p.Ready {
			f.ready, f.unready = false, append(f.unready, p.Name)
		}
	}
	for _, u := range t.plan.Keep {
		judge(u, false)
	}
	for _, skipped := range t.result.Skipped {
		f.verdicts = append(f.verdicts, judgeSkipped(t.next, skipped))
	}
	return f
}

func (t *turn) setConditions(status map[string]any, s summary) {
	conditions := []metav1.Condition{s.synced, s.ready, s.healthy, s.drifted}
	if c, set := pauseCondition(s.healthy, conditionOf(t.stored, keys.ReconcilePaused)); set {
		conditions = append(conditions, c)
	}
	if t.plan != nil {
		forClaim, _ := status["claimConditionTypes"].([]any)
		for _, c := range t.result.Conditions {
			conditions = append(conditions, metav1.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message})
			if c.Claim && !slices.Contains(forClaim, any(c.Type)) {
				forClaim = append(forClaim, c.Type)
				status["claimConditionTypes"] = forClaim
			}
		}
	}
	list, _ := status["conditions"].([]any)
	if c, set := t.unsupported(); set {
		conditions = append(conditions, c)
	} else if t.composition != nil {
		list = slices.DeleteFunc(list, func(c any) bool { return text(c, "type") == keys.UnsupportedFields })
	}
	// Crossplane 2 writes Responsive, about a circuit breaker that Axle does not have.
	list = slices.DeleteFunc(list, func(c any) bool { return text(c, "type") == "Responsive" && text(c, "reason") == "WatchCircuitClosed" })
	for _, c := range conditions {
		entry := map[string]any{
			"type": c.Type, "status": string(c.Status), "reason": c.Reason,
			"observedGeneration": t.stored.GetGeneration(), "lastTransitionTime": now(),
		}
		if c.Message != "" {
			entry["message"] = t.redact(c.Message)
		}
		i := slices.IndexFunc(list, func(old any) bool { return text(old, "type") == c.Type })
		if i < 0 {
			list = append(list, entry)
			continue
		}
		if text(list[i], "status") == string(c.Status) {
			entry["lastTransitionTime"] = text(list[i], "lastTransitionTime")
		}
		list[i] = entry
	}
	status["conditions"] = list
}

// unsupported names the fields of the composite and its Composition that are set and have no effect.
func (t *turn) unsupported() (metav1.Condition, bool) {
	if t.composition == nil {
		return metav1.Condition{}, false
	}
	var fields []string
	if dig(t.stored.Object, "spec", "publishConnectionDetailsTo") != nil {
		fields = append(fields, "spec.publishConnectionDetailsTo")
	}
	// Crossplane gives every Composition the store "default".
	if store := t.composition.PublishConnectionDetailsWithStoreConfigRef; store != nil && store.Name != "default" {
		fields = append(fields, "the Composition's spec.publishConnectionDetailsWithStoreConfigRef")
	}
	if e := t.composition.Environment; e != nil && e.Policy != nil && e.Policy.Resolve == "IfNotPresent" {
		fields = append(fields, "the Composition's spec.environment.policy.resolve")
	}
	return status.Unsupported(fields...)
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

// warn emits new warnings. It is called only along with a change of status, so a restart emits none.
func (t *turn) warn() {
	if t.plan == nil {
		return
	}
	for _, warning := range t.result.Warnings {
		if !slices.Contains(t.memory.warnings, warning) {
			t.h.Events.Eventf(t.stored, nil, corev1.EventTypeWarning, "ComposeResources", "Render", "%.1000s", t.redact(warning))
		}
	}
	t.memory.warnings = t.result.Warnings
}

// redact bounds a message and removes the values of the Secrets that the turn has read, which a
// provider may quote on a resource that no secret went into.
func (t *turn) redact(message string) string {
	return fmt.Sprintf("%.*s", maxMessage, t.secrets.Text(message))
}
