package composite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const (
	// A transient state is written once it has lasted transientDelay, or busyDelay if the hub is merely behind.
	transientDelay = time.Second
	busyDelay      = 30 * time.Second
	// timeoutRetry is when a render that ran out of time is tried again: the hub may only have been starved.
	timeoutRetry = 2 * time.Minute
	// queuedRetry is the same for one that lost time to the templates of others, and is probably not at fault.
	queuedRetry = time.Second
	// minTTL bounds how often a function's answer can ask to be renewed.
	minTTL     = 5 * time.Second
	maxMessage = 4096
)

// A statusWriter reports outcomes in the status of composites, and in Events.
type statusWriter struct {
	store  *store.Store
	events events.EventRecorder
	// queueBusy reports whether changed composites wait for a worker.
	queueBusy func() bool
}

// report writes an outcome to the composite's status, and says when to reconcile again.
func (w statusWriter) report(ctx context.Context, out outcome, read *reader, mem *memory) (none reconcile.Result, _ error) {
	defer func() {
		if out.selfTriggered {
			mem.loop.Allow()
		}
		mem.generation = out.composite.object.GetGeneration()
	}()
	switch b := blocked.As(out.err); {
	case out.released || severityOf(out.err) == conflicted || ctx.Err() != nil:
		return none, out.err
	case b != nil && b.Silent:
		return reconcile.Result{RequeueAfter: b.RecheckAfter}, nil
	}

	stored := statusOf(out.composite.object)
	fields := stored
	if out.rendering != nil {
		fields = out.rendering.status
	}
	fieldsChanged := !sameJSON(fields, stored)
	out.selfTriggered = out.selfTriggered || fieldsChanged
	delay, err := w.write(ctx, out, fields, fieldsChanged, read, mem)
	if apierrors.IsInvalid(err) && out.rendering != nil {
		out.err = stalledf("the Composition set a status that the XRD refuses: %w", err)
		delay, err = w.write(ctx, out, stored, false, read, mem)
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return none, fmt.Errorf("write status: %w", err)
	case severityOf(out.err) == failed:
		return none, errors.New(redactMessage(read.secrets, out.err.Error())) // It is logged.
	}
	return reconcile.Result{RequeueAfter: pace.Sooner(delay, requeueAfter(out))}, nil
}

// requeueAfter returns when time alone may change an outcome, or zero.
func requeueAfter(out outcome) time.Duration {
	after := out.recheck
	if b := blocked.As(out.err); b != nil {
		after = pace.Sooner(after, b.RecheckAfter)
	}
	if errors.Is(out.err, safetemplate.ErrQueued) {
		after = pace.Sooner(after, queuedRetry)
	} else if errors.Is(out.err, context.DeadlineExceeded) {
		after = pace.Sooner(after, timeoutRetry)
	}
	if out.rendering != nil && out.rendering.result.TTL > 0 {
		after = pace.Sooner(after, max(out.rendering.result.TTL, minTTL))
	}
	return after
}

// write stores the status fields with the outcome's conditions, or returns how long that is put off.
// A change to the author's fields is never put off, since the next render may be waiting for it.
func (w statusWriter) write(ctx context.Context, out outcome, fields map[string]any, fieldsChanged bool, read *reader, mem *memory) (time.Duration, error) {
	stored, now := out.composite.object, time.Now()
	if fieldsChanged {
		ctx = validating(ctx, "status", fields, stored.Object["status"], fields)
		mem.unsteady++
	} else {
		mem.unsteady = 0
	}
	s := summarize(factsOf(out, read.kinds))
	next := withConditions(fields, out, s, read.secrets, now)
	if mem.publishedAt != "" {
		field.Put(next, mem.publishedAt, "connectionDetails", "lastPublishedTime")
	}
	if sameJSON(next, stored.Object["status"]) {
		mem.statusPacer.Release()
		return 0, nil
	}
	if delay := statusDelay(&mem.statusPacer, s, stored, w.queueBusy(), now); delay > 0 && !fieldsChanged {
		return delay, nil
	}
	updated := &unstructured.Unstructured{Object: maps.Clone(stored.Object)}
	updated.Object["status"] = next
	if _, err := w.store.UpdateStatus(ctx, updated, fieldManager); err != nil {
		return 0, err
	}
	mem.statusPacer.Release()
	mem.publishedAt = ""
	// Warnings are emitted only along with a change of status, so a restart emits none.
	if out.rendering != nil {
		for _, warning := range out.rendering.result.Warnings {
			if !slices.Contains(mem.warnings, warning) {
				w.events.Eventf(stored, nil, corev1.EventTypeWarning, "ComposeResources", "Render", "%.1000s", redactMessage(read.secrets, warning))
			}
		}
		mem.warnings = out.rendering.result.Warnings
	}
	return 0, nil
}

// statusDelay returns how long to put off writing a transient state, in the hope that it will have ended.
// A composite that says it is Healthy at its present generation is corrected at once.
func statusDelay(pacer *pace.Pacer, s summary, stored *unstructured.Unstructured, queueBusy bool, now time.Time) time.Duration {
	was := conditionOf(stored, keys.Healthy)
	if !s.transient || (was.Status == metav1.ConditionTrue && was.ObservedGeneration == stored.GetGeneration()) {
		return 0
	}
	delay := pacer.Hold(now, transientDelay)
	// A child's own transient state would have been written by now, unless its controller is behind.
	if lasted := pacer.HeldFor(now); (queueBusy || s.awaitsReports) && lasted < busyDelay {
		return max(transientDelay, lasted)
	}
	return delay
}

// withConditions returns a copy of the status fields with the hub's conditions and those of functions.
func withConditions(fields map[string]any, out outcome, s summary, secrets *redact.Secrets, now time.Time) map[string]any {
	next, stored := runtime.DeepCopyJSON(fields), out.composite.object
	conditions := []metav1.Condition{s.synced, s.ready, s.healthy, s.drifted}
	if c, set := pauseCondition(s.healthy, conditionOf(stored, keys.ReconcilePaused)); set {
		conditions = append(conditions, c)
	}
	if out.rendering != nil {
		for _, c := range out.rendering.result.Conditions {
			conditions = append(conditions, status.New(c.Type, c.Status, c.Reason, c.Message))
			if forClaim := field.List(next, "claimConditionTypes"); c.Claim && !slices.Contains(forClaim, any(c.Type)) {
				next["claimConditionTypes"] = append(forClaim, c.Type)
			}
		}
	}
	// Crossplane 2 writes Responsive, about a circuit breaker that Axle does not have.
	list := slices.DeleteFunc(field.List(next, "conditions"), func(c any) bool {
		return field.Text(c, "type") == "Responsive" && field.Text(c, "reason") == "WatchCircuitClosed"
	})
	if out.composition != nil {
		unsupported := unsupportedFields(stored, out.composition)
		if out.rendering != nil {
			unsupported = append(unsupported, unknownFields(out.rendering.resources)...)
		}
		if c, set := status.Unsupported(unsupported...); set {
			conditions = append(conditions, c)
		} else {
			list = slices.DeleteFunc(list, func(c any) bool { return field.Text(c, "type") == keys.UnsupportedFields })
		}
	}
	for _, c := range conditions {
		c.ObservedGeneration, c.Message = stored.GetGeneration(), redactMessage(secrets, c.Message)
		list = setCondition(list, c, now)
	}
	next["conditions"] = list
	return next
}

// setCondition is meta.SetStatusCondition for an unstructured list, whose other entries stay as they are.
func setCondition(list []any, c metav1.Condition, now time.Time) []any {
	entry := map[string]any{
		"type": c.Type, "status": string(c.Status), "reason": c.Reason,
		"observedGeneration": c.ObservedGeneration, "lastTransitionTime": timestamp(now),
	}
	if c.Message != "" {
		entry["message"] = c.Message
	}
	i := slices.IndexFunc(list, func(old any) bool { return field.Text(old, "type") == c.Type })
	if i < 0 {
		return append(list, entry)
	}
	if field.Text(list[i], "status") == string(c.Status) {
		entry["lastTransitionTime"] = field.Text(list[i], "lastTransitionTime")
	}
	list[i] = entry
	return list
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// redactMessage bounds a message and removes the values of the Secrets that the reconcile has read,
// which a provider may quote on a resource that no secret went into.
func redactMessage(secrets *redact.Secrets, message string) string {
	return fmt.Sprintf("%.*s", maxMessage, secrets.Text(message))
}
