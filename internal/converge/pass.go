package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// pass is one round of work on one Object. Its methods return cluster.ErrPending when there is
// nothing to report yet, having arranged for another pass.
type pass struct {
	engine *Engine
	// ctx ends with the pass, and life with the engine.
	ctx, life context.Context
	start     time.Time
	plan      plan
	memory    *memory
	news      news
	// census is not nil if the agent watches for this Object. Observed is its last report of this revision.
	census   *census
	observed *Report

	secrets *redact.Secrets
	ref     cluster.Ref
	// live is the resource, or nil. If presumed, nobody has asked whether it exists.
	live     *unstructured.Unstructured
	presumed bool
	// unreadable is true if the credentials may write the resource, and not read it.
	unreadable bool
	verdict    verdict
	// unwatched is why changes to the resource would go unseen.
	unwatched error

	// interests and again say what is to start the next pass.
	interests []cluster.Interest
	again     time.Time
}

func (p *pass) delegated() bool { return p.census != nil }

func (p *pass) readOnly() bool { return p.engine.opts.ReadOnly }

func (p *pass) run() (Report, error) {
	if err := p.plan.read(); err != nil {
		problem := &Problem{InvalidDesired, err.Error()}
		return Report{Name: p.plan.Name, Revision: p.plan.Revision, Health: Health{Unknown, problem.Message}, Problem: problem}, nil
	}
	p.memory.turnTo(&p.plan)
	p.secrets = redact.New(p.plan.secret)
	p.secrets.Learn(p.plan.manifest)

	report, relayed := p.relay()
	if !relayed {
		var err error
		if report, err = p.converge(); err == nil {
			p.memory.reading = backoff{}
		} else if report, err = p.cannotRead(err); err != nil {
			return Report{}, err
		}
	}
	return p.finish(report), nil
}

// converge does all that the Object asks, as far as it can be done now.
func (p *pass) converge() (Report, error) {
	report := Report{Health: Health{State: Missing}}
	if p.plan.manifest != nil {
		problem, err := p.deliver()
		if err == nil {
			problem, err = p.restart(problem)
		}
		if err != nil {
			return Report{}, err
		}
		if report, err = p.describe(problem); err != nil {
			return Report{}, err
		}
		report.Health = p.healthBeforeRestart(report.Health)
		p.awaitAgent()
	}
	if !p.readOnly() && (report.Current || p.plan.manifest == nil) {
		removed, problem, err := p.retire()
		if err != nil {
			return Report{}, err
		}
		report.Removed, report.Retained, report.Problem = removed, p.retained(), cmp.Or(report.Problem, problem)
	} else {
		report.Removed = !p.readOnly() && len(p.plan.Retired) == 0
	}
	return report, nil
}

// cannotRead turns a failed read into a report, once it has lasted.
func (p *pass) cannotRead(err error) (Report, error) {
	var lost *lostSight
	switch reading := &p.memory.reading; {
	case errors.Is(err, cluster.ErrPending):
		return Report{}, err
	case errors.As(err, &lost):
		// The feed has had its grace, and says when it is back.
	default:
		limit := brokenRetry
		if cluster.Denied(err) {
			limit = refusedRetry
		}
		reading.fail(p.start, limit)
		p.at(reading.until)
		if due := reading.since.Add(p.engine.opts.Grace); !cluster.Denied(err) && time.Now().Before(due) {
			p.at(due)
			return Report{}, cluster.ErrPending
		}
	}

	var report Report
	if last := p.memory.report; last != nil && last.Revision == p.plan.Revision {
		report = *last
	}
	if seen := p.observed; p.delegated() && seen != nil && p.plan.manifest != nil {
		// The agent sees what this engine cannot reach.
		report = p.withObservation(report, seen)
		if report.Problem = nil; !seen.Current || seen.Drifted && !p.plan.ReportOnly {
			report.Problem = &Problem{ApplyFailed, explain(err)}
		}
		return report, nil
	}
	report.Problem = &Problem{CannotObserve, explain(err)}
	report.Health = Health{Unknown, report.Problem.Message}
	return report, nil
}

// finish adds what the memory knows, and takes secret values out of every message.
func (p *pass) finish(r Report) Report {
	m := p.memory
	r.Name, r.Revision, r.Applied, r.Adopted, r.Drift = p.plan.Name, p.plan.Revision, m.applied, m.adopted, m.drift
	r.Finished, r.Delivered = "", ""
	if p.outcome() != "" {
		r.Finished = p.finished()
	}
	if p.plan.writes() && (p.plan.ReportOnly || p.plan.expires()) && p.wasDelivered() {
		r.Delivered = p.plan.digest
	}
	r.Health.Message = shorten(p.secrets.Text(r.Health.Message), maxMessage)
	if r.Problem != nil {
		r.Problem = &Problem{r.Problem.Reason, shorten(p.secrets.Text(r.Problem.Message), maxMessage)}
	}
	return r
}

// wasDelivered reports whether this manifest is known to have reached the cluster before.
func (p *pass) wasDelivered() bool {
	return p.plan.digest != "" && cmp.Or(p.memory.delivered, p.plan.Delivered) == p.plan.digest
}

// at asks for another pass no later than when.
func (p *pass) at(when time.Time) {
	if p.again.IsZero() || when.Before(p.again) {
		p.again = when
	}
}

// watch asks for another pass when something in a scope changes.
func (p *pass) watch(in cluster.Interest, trim func(map[string]any)) *cluster.Feed {
	p.interests = append(p.interests, in)
	return p.engine.feeds.Watch(p.life, p.plan.Name, in, trim)
}

// lostSight is a watch that has been broken for too long.
type lostSight struct {
	of    fmt.Stringer
	cause error
}

func (l *lostSight) Error() string { return fmt.Sprintf("watch %s: %s", l.of, explain(l.cause)) }

func (l *lostSight) Unwrap() error { return l.cause }

func (p *Problem) is(reason Reason) bool { return p != nil && p.Reason == reason }
