package source

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// settleTime is how long a passing state must last to be written, and the least time between two
// writes that only move the counts.
const settleTime = time.Second

// An outcome is what a pass has to report.
type outcome struct {
	// undecided means that there is nothing to say yet, and passing that the failure should end by itself in a moment.
	undecided, passing bool
	// failure is the first reason why the Source is not Synced.
	failure *failure
	// counts is nil unless the pass got as far as comparing.
	counts       *fleet.SourceResources
	firstUnready string
	pending      *fleet.PendingPrune
	answersSync  bool
	recheckIn    time.Duration
}

// fail keeps the first failure, but a rejection says more than a wait that may follow from it.
func (o *outcome) fail(f *failure) {
	if o.failure == nil || f != nil && o.failure.reason == fleet.ReasonWaitingForKind && f.reason != fleet.ReasonWaitingForKind {
		o.failure = f
	}
}

func (p *pass) count(entries []*entry) {
	p.counts = &fleet.SourceResources{Total: int32(len(p.rev.resources))} // a folder's size is limited
	for _, e := range entries {
		if !e.matches {
			continue
		}
		if p.counts.Applied++; e.notReady == "" {
			p.counts.Ready++
		} else if p.firstUnready == "" {
			p.firstUnready = fmt.Sprintf("%s: %s", e.id, e.notReady)
		}
	}
}

// statusFor is the status that an outcome gives. rev is nil for a suspended Source.
func statusFor(src *fleet.Source, rev *revision, o outcome) fleet.SourceStatus {
	next := *src.Status.DeepCopy()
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
		// A pass that stopped short has not withdrawn the question.
		if asked := src.Status.PendingPrune; o.pending == nil && asked != nil && rev != nil && asked.ID == rev.id &&
			src.Annotations[fleet.AnnotationConfirmed] != rev.id {
			next.PendingPrune = asked
		}
		set(keys.Synced, false, f.reason, f.err.Error())
		set(keys.Ready, false, f.reason, f.err.Error())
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

// report is the one place that writes a Source's status.
func (p *pass) report(ctx context.Context, err error) error {
	if err != nil {
		p.failure, p.undecided, p.passing = &failure{keys.ReasonReconcileError, err}, false, false
	}
	next := p.src.Status
	if wait := settleTime - time.Since(p.pruneRequest.at); p.passing && wait > 0 {
		p.recheck(wait)
	} else if !p.undecided {
		next = statusFor(p.src, p.rev, p.outcome)
	}
	setStanding(p.src.Name, &standing{p.src.Spec.Environment, phaseOf(next)})
	if equality.Semantic.DeepEqual(next, p.src.Status) {
		return nil
	}
	if wait := settleTime - time.Since(p.statusAt); wait > 0 && onlyProgressDiffers(next, p.src.Status) {
		p.recheck(wait)
		return nil
	}
	version := p.src.ResourceVersion
	p.src.Status, p.statusAt = next, time.Now()
	if err := p.Client.Status().Update(ctx, p.src); err != nil {
		return err
	}
	p.wroteOver(version)
	return nil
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

func phaseOf(s fleet.SourceStatus) phase {
	switch synced := meta.FindStatusCondition(s.Conditions, keys.Synced); {
	case synced == nil, synced.Reason == fleet.ReasonPruning, synced.Reason == fleet.ReasonWaitingForKind:
		return phaseProgressing
	case synced.Status == metav1.ConditionTrue:
		return phaseSynced
	case synced.Reason == fleet.ReasonSuspended:
		return phaseSuspended
	case synced.Reason == fleet.ReasonConfirmationRequired:
		return phaseUnconfirmed
	}
	return phaseFailing
}
