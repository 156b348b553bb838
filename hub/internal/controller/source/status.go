package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge/health"
)

// settleTime is how long a transient state must last to be written, and the least time between two
// writes that only move the counts.
const settleTime = time.Second

// An outcome is what a reconcile, or one step of it, has to report.
type outcome struct {
	// failure is the first reason why the Source is not Synced.
	failure *blocked.Error
	// silent means that there is nothing to say yet, and transient that the failure should end by itself in a moment.
	silent, transient bool
	pending           *fleet.PendingPrune
	recheckIn         time.Duration

	// revision is nil for a suspended Source.
	revision *revision
	// answersSync is true if git was polled after the last request for a sync.
	answersSync bool
	// counts is nil unless the reconcile got as far as comparing.
	counts       *fleet.SourceResources
	firstUnready string
}

func waiting(reason string, err error) *blocked.Error {
	return &blocked.Error{Reason: reason, Err: err}
}

func stalled(reason string, err error) *blocked.Error {
	return &blocked.Error{Stalled: true, Reason: reason, Err: err}
}

func stalledf(reason, format string, args ...any) *blocked.Error {
	return stalled(reason, fmt.Errorf(format, args...))
}

func suspended() *blocked.Error { return stalledf(fleet.ReasonSuspended, "the Source is suspended") }

// fail keeps the first failure, except a wait for a kind: a later rejection may be its cause, and says more.
func (o *outcome) fail(f *blocked.Error) {
	if o.failure == nil || f != nil && o.failure.Reason == fleet.ReasonWaitingForKind && f.Reason != fleet.ReasonWaitingForKind {
		o.failure = f
	}
}

// merge adds the outcome of a step. A request for a confirmation replaces any failure, so that someone sees it.
func (o *outcome) merge(step outcome) {
	if o.fail(step.failure); step.pending != nil {
		o.failure, o.pending = step.failure, step.pending
	}
	o.silent, o.transient = o.silent || step.silent, o.transient || step.transient
	o.recheckIn = pace.Sooner(o.recheckIn, step.recheckIn)
}

// count also says why the first resource that is applied but not ready is so.
func count(desired []*desiredResource, total int) (counts *fleet.SourceResources, firstUnready string) {
	counts = &fleet.SourceResources{Total: int32(total)} // a folder's size is limited
	for _, d := range desired {
		if !d.matches {
			continue
		}
		if counts.Applied++; d.notReady == "" {
			counts.Ready++
		} else if firstUnready == "" {
			firstUnready = fmt.Sprintf("%s: %s", d.id, d.notReady)
		}
	}
	return counts, firstUnready
}

// statusFor is the status that an outcome gives.
func statusFor(src *fleet.Source, o outcome) fleet.SourceStatus {
	next, rev := *src.Status.DeepCopy(), o.revision
	next.ObservedGeneration, next.PendingPrune = src.Generation, o.pending
	if o.answersSync {
		next.ObservedSyncRequest = src.Annotations[fleet.AnnotationSyncRequested]
	}
	if rev != nil && rev.commit != "" {
		next.FetchedCommit = rev.commit
	}
	if o.counts != nil {
		next.Resources = *o.counts
	}
	set := func(conditionType string, ok bool, reason, message string) {
		status.Set(&next.Conditions, metav1.Condition{
			Type: conditionType, Status: status.Of(ok), Reason: reason, Message: message, ObservedGeneration: src.Generation,
		})
	}
	if f := o.failure; f != nil {
		// The request for a confirmation stands, though this reconcile failed before it got to that.
		if asked := src.Status.PendingPrune; o.pending == nil && asked != nil && rev != nil && asked.ID == rev.id &&
			src.Annotations[fleet.AnnotationConfirmed] != rev.id {
			next.PendingPrune = asked
		}
		set(keys.Synced, false, f.Reason, f.Error())
		set(keys.Ready, false, f.Reason, f.Error())
		return next
	}
	next.Commit = rev.commit
	set(keys.Synced, true, keys.ReasonReconcileSuccess, fmt.Sprintf("applied commit %.7s", rev.commit))
	if n := next.Resources; n.Ready < n.Total {
		set(keys.Ready, false, keys.ReasonWaiting, fmt.Sprintf("%d of %d resources are ready; %s", n.Ready, n.Total, o.firstUnready))
	} else {
		set(keys.Ready, true, keys.ReasonAvailable, "")
	}
	return next
}

// report is the one place that writes a Source's status. err is that of the reconcile.
func (s *syncer) report(ctx context.Context, src *fleet.Source, out *outcome, err error) error {
	if err != nil {
		out.failure, out.silent, out.transient = waiting(keys.ReasonReconcileError, err), false, false
	}
	now := time.Now()
	next, wait := planStatus(src, *out, now.Sub(s.pruneRequest.at), s.writer.pacer.Throttle(now, 1))
	setSourceState(src.Name, &sourceState{src.Spec.Environment, stateOf(next)})
	if out.recheckIn = pace.Sooner(out.recheckIn, wait); wait > 0 || equality.Semantic.DeepEqual(next, src.Status) {
		return nil
	}
	return s.writer.updateStatus(ctx, src, next)
}

// planStatus returns the next status, and how long to put off its write. pruningFor is the time since
// the prune began, and throttled how long a write that only moves the counts must still wait.
func planStatus(src *fleet.Source, o outcome, pruningFor, throttled time.Duration) (next fleet.SourceStatus, wait time.Duration) {
	switch {
	case o.transient && pruningFor < settleTime:
		return src.Status, settleTime - pruningFor
	case o.silent:
		return src.Status, 0
	}
	next = statusFor(src, o)
	if !equality.Semantic.DeepEqual(next, src.Status) && onlyProgressDiffers(next, src.Status) {
		wait = throttled
	}
	return next, wait
}

// onlyProgressDiffers reports whether two statuses differ in nothing but counts and Ready's message.
func onlyProgressDiffers(a, b fleet.SourceStatus) bool {
	blur := func(s *fleet.SourceStatus) *fleet.SourceStatus {
		s.Resources = fleet.SourceResources{}
		if ready := meta.FindStatusCondition(s.Conditions, keys.Ready); ready != nil {
			ready.Message = ""
		}
		return s
	}
	return equality.Semantic.DeepEqual(blur(a.DeepCopy()), blur(b.DeepCopy()))
}

// stateOf returns the value of the metrics' state label.
func stateOf(s fleet.SourceStatus) string {
	switch synced := meta.FindStatusCondition(s.Conditions, keys.Synced); {
	case synced == nil, synced.Reason == fleet.ReasonPruning, synced.Reason == fleet.ReasonWaitingForKind:
		return stateProgressing
	case synced.Status == metav1.ConditionTrue:
		return stateSynced
	case synced.Reason == fleet.ReasonSuspended:
		return stateSuspended
	case synced.Reason == fleet.ReasonConfirmationRequired:
		return stateUnconfirmed
	}
	return stateFailing
}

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
