package converge

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/axle-hub/axle/internal/converge/cluster"
)

// entry is one Object's place in the engine.
type entry struct {
	// These are guarded by Engine.mu.
	desired  Desired
	observed *Report
	news     news
	timer    *time.Timer
	cancel   context.CancelFunc

	// The queue hands an entry to one worker at a time, and this is that worker's.
	memory memory
}

// news is why an entry is in the queue.
type news struct {
	// look is set by a new revision, a watch or a timer.
	look bool
	// revised is set by a new revision, even one that leads back to the last that was worked on.
	revised bool
	// observed is set by a report of the agent.
	observed bool
	// retry cuts back-off short.
	retry bool
}

func (en *entry) stop() {
	if en.timer != nil {
		en.timer.Stop()
		en.timer = nil
	}
	if en.cancel != nil {
		en.cancel()
	}
}

// work makes one pass and publishes its report.
func (e *Engine) work(ctx context.Context, name string) {
	en, p := e.begin(ctx, name)
	if en == nil {
		e.feeds.KeepOnly(name, nil)
		return
	}
	report, err := p.run()
	if !errors.Is(err, cluster.ErrPending) {
		e.feeds.KeepOnly(name, p.interests)
	}
	if !e.end(en, p) || err != nil {
		return
	}
	last := en.memory.report
	if last != nil && !en.memory.owed && reflect.DeepEqual(*last, report) {
		return
	}
	if report.Problem != nil && (last == nil || !reflect.DeepEqual(last.Problem, report.Problem)) {
		e.opts.Log.V(1).Info("Object has not converged", "object", name, "reason", report.Problem.Reason, "cause", report.Problem.Message)
	}
	en.memory.report, en.memory.owed = &report, false
	e.opts.Report(report)
}

func (e *Engine) begin(ctx context.Context, name string) (*entry, *pass) {
	e.mu.Lock()
	defer e.mu.Unlock()
	en := e.entries[name]
	if en == nil {
		return nil, nil
	}
	p := &pass{
		engine: e, life: ctx, start: time.Now(), memory: &en.memory, news: en.news,
		plan: plan{Desired: en.desired},
	}
	if en.observed != nil && en.observed.Revision == en.desired.Revision {
		p.observed = en.observed
	}
	if agentBlind := en.observed != nil && en.observed.Problem.is(CannotObserve); !agentBlind {
		p.census = e.census
	}
	p.ctx, en.cancel = context.WithCancel(ctx)
	en.memory.owed = en.memory.owed || en.news.revised
	en.news = news{}
	return en, p
}

// end sets the entry's timer, and reports whether the pass still counts.
func (e *Engine) end(en *entry, p *pass) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	counts := p.ctx.Err() == nil
	en.stop()
	en.cancel = nil
	if name := p.plan.Name; counts && !p.again.IsZero() {
		en.timer = time.AfterFunc(time.Until(p.again), func() { e.wake(name) })
	}
	return counts
}
