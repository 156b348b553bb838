package converge

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const firstRetry = 100 * time.Millisecond

// Limits of back-off.
const (
	// unwatchedRetry is for a wait whose end cannot be watched for.
	unwatchedRetry = 10 * time.Second
	// brokenRetry is for a cluster that gives no answer.
	brokenRetry = 15 * time.Second
	// refusedRetry is for a refusal that someone may lift at any time, such as a quota.
	refusedRetry = 30 * time.Second
	// slowRetry is for what is not expected to change.
	slowRetry = 5 * time.Minute
)

// schedule collects the times at which the steps of a reconcile want the next one.
type schedule struct {
	// start is when this reconcile began.
	start time.Time
	// skipBackoff is true after Engine.Resync, until a write fails again.
	skipBackoff bool
	// next is the earliest time asked for, or zero.
	next time.Time
}

// requeueAt asks for another reconcile no later than when, unless that is zero.
func (s *schedule) requeueAt(when time.Time) {
	if !when.IsZero() && (s.next.IsZero() || when.Before(s.next)) {
		s.next = when
	}
}

func (s *schedule) requeueAfter(d time.Duration) { s.requeueAt(time.Now().Add(d)) }

// waitFor reports whether a wait that began at since still lasts, and if so asks for a reconcile at its
// end. If since is zero, the wait begins now.
func (s *schedule) waitFor(since *time.Time, length time.Duration) (waiting bool) {
	if since.IsZero() {
		*since = time.Now()
	}
	end := since.Add(length)
	if waiting = s.start.Before(end); waiting {
		s.requeueAt(end)
	}
	return waiting
}

// waitForCache is waitFor for a cache that is behind. Once it has had its time, the next lag gets as long.
func (s *schedule) waitForCache(since *time.Time, length time.Duration) (waiting bool) {
	if since.IsZero() {
		*since = s.start
	}
	if waiting = s.waitFor(since, length); !waiting {
		*since = time.Time{}
	}
	return waiting
}

// backoff spaces out attempts at something that keeps failing.
type backoff struct {
	since, until time.Time
	delay        time.Duration
}

// fail notes that an attempt which began at start has failed.
func (b *backoff) fail(start time.Time, limit time.Duration) {
	if b.since.IsZero() {
		b.since = start
	}
	b.delay = min(max(2*b.delay, firstRetry), limit)
	b.until = time.Now().Add(wait.Jitter(b.delay, 0.1))
}

// writeRetry puts off a refused write until its back-off ends, or until what it depended on changes.
type writeRetry struct {
	refusal refusal
	backoff backoff
	// inputs sums up what the write depended on.
	inputs string
}

// waiting reports whether the write is not to be tried yet, and if so arranges for a reconcile when it is.
func (w *writeRetry) waiting(o *observer, sched *schedule, inputs string) bool {
	if w.refusal.reason == "" || w.inputs != inputs || sched.skipBackoff {
		return false
	}
	if w.refusal.reason == WaitingForNamespace {
		// If the watch works, the namespace's arrival starts a reconcile.
		if uid, err := o.watchNamespace(w.refusal.namespace); errors.Is(err, cluster.ErrPending) || err == nil && uid == "" {
			return true
		}
	}
	if w.refusal.limit == 0 {
		return true
	}
	waiting := time.Now().Before(w.backoff.until)
	if waiting {
		sched.requeueAt(w.backoff.until)
	}
	return waiting
}

// fail records a refusal, arranges for the retry, and returns what problem does.
func (w *writeRetry) fail(o *observer, sched *schedule, r refusal, inputs string) (*Problem, error) {
	w.refusal, w.inputs = r, inputs
	w.backoff.fail(sched.start, r.limit)
	sched.skipBackoff = false
	w.waiting(o, sched, inputs)
	return w.problem()
}

// problem returns the refusal to report. A transient one gives cluster.ErrPending for its first second.
func (w *writeRetry) problem() (*Problem, error) {
	if w.refusal.transient && time.Since(w.backoff.since) < time.Second {
		return nil, cluster.ErrPending
	}
	return &Problem{w.refusal.reason, w.refusal.message}, nil
}

var crds = deletion.CRDKind.WithVersion("v1").GroupVersion().WithResource("customresourcedefinitions")

// crdWait is the wait for a kind that the cluster does not serve.
type crdWait struct {
	backoff backoff
	// changes is how many changes of CRDs the watch had shown when the back-off began.
	changes int
}

// watch asks for a reconcile when any CRD changes, and for a few more, since discovery lags behind.
func (c *crdWait) watch(o *observer, sched *schedule) {
	feed := o.watch(cluster.Interest{Scope: cluster.Scope{Resource: crds, ChangesOnly: true}}, nil)
	if changes := feed.Changes(); changes != c.changes || sched.skipBackoff {
		*c = crdWait{changes: changes}
	}
	limit := slowRetry
	if feed.Err() != nil {
		limit = unwatchedRetry
	}
	if !sched.start.Before(c.backoff.until) {
		c.backoff.fail(sched.start, limit)
	}
	sched.requeueAt(c.backoff.until)
}
