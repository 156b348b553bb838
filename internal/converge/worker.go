package converge

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/axle-hub/axle/internal/converge/cluster"
)

// entry is one holder's state in the engine.
type entry struct {
	// These are guarded by Engine.mu.
	desired     Desired
	agentReport *Report
	trigger     trigger
	timer       *time.Timer
	cancel      context.CancelFunc

	// memory needs no lock, since the queue hands an entry to one worker at a time.
	memory memory
}

// trigger is why an entry is in the queue.
type trigger struct {
	// changed is set by a new revision, a watch or a timer.
	changed bool
	// revised is set by a new revision, even one that leads back to the last that was reconciled.
	revised bool
	// agentReported is set by a report of the agent.
	agentReported bool
	// resync cuts back-off short.
	resync bool
}

// stop ends the entry's timer, and its reconcile if one is running.
func (en *entry) stop() {
	if en.timer != nil {
		en.timer.Stop()
		en.timer = nil
	}
	if en.cancel != nil {
		en.cancel()
	}
}

// process reconciles one holder, and publishes its report if that is new.
func (e *Engine) process(engineCtx context.Context, name string) {
	ctx, cancel := context.WithCancel(engineCtx)
	defer cancel()
	en, desired, r := e.begin(engineCtx, name, cancel)
	if en == nil {
		e.feeds.KeepOnly(name, nil)
		return
	}
	report, err := r.reconcile(ctx, desired)
	if !errors.Is(err, cluster.ErrPending) {
		e.feeds.KeepOnly(name, r.observer.interests)
	}
	if !e.end(ctx, en, r.schedule.next) || err != nil {
		return
	}
	last := en.memory.report
	if last != nil && !en.memory.reportOwed && reflect.DeepEqual(*last, report) {
		return
	}
	if report.Problem != nil && (last == nil || !reflect.DeepEqual(last.Problem, report.Problem)) {
		e.opts.Log.V(1).Info("Object has not converged", "object", name, "reason", report.Problem.Reason, "cause", report.Problem.Message)
	}
	en.memory.report, en.memory.reportOwed = &report, false
	e.opts.Report(report)
}

// begin takes the inputs of a reconcile from a holder's entry. It returns no entry for a holder that has
// been forgotten. Forgetting it from now on calls cancel.
func (e *Engine) begin(engineCtx context.Context, name string, cancel context.CancelFunc) (*entry, Desired, *reconciler) {
	e.mu.Lock()
	defer e.mu.Unlock()
	en := e.entries[name]
	if en == nil {
		return nil, Desired{}, nil
	}
	r := &reconciler{
		opts: &e.opts, peers: e.desiredOf, memory: &en.memory, trigger: en.trigger,
		observer: &observer{client: e.client, feeds: e.feeds, watchCtx: engineCtx, holder: name, readOnly: e.opts.ReadOnly},
		schedule: &schedule{start: time.Now(), skipBackoff: en.trigger.resync},
	}
	// This engine watches for itself what the agent may not.
	if agent := en.agentReport; e.index != nil && (agent == nil || !agent.Problem.is(CannotObserve)) {
		r.observer.index = e.index
		if agent != nil && agent.Revision == en.desired.Revision {
			r.agentReport = agent
		}
	}
	en.memory.reportOwed = en.memory.reportOwed || en.trigger.revised
	en.trigger, en.cancel = trigger{}, cancel
	return en, en.desired, r
}

// end sets the entry's timer to next, unless that is zero. It returns false if the reconcile was cancelled.
func (e *Engine) end(ctx context.Context, en *entry, next time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	completed := ctx.Err() == nil
	en.stop()
	en.cancel = nil
	if name := en.desired.Name; completed && !next.IsZero() {
		en.timer = time.AfterFunc(time.Until(next), func() { e.wake(name) })
	}
	return completed
}
