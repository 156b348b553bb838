package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/servable"
)

// reconciler runs the steps of one reconcile of one holder, and hands each its part of the memory.
//
// A step returns cluster.ErrPending when there is nothing to report yet. It has then arranged for
// another reconcile, by a watch or by the schedule.
type reconciler struct {
	opts     *Options
	peers    peers
	observer *observer
	schedule *schedule
	memory   *memory
	trigger  trigger
	// agentReport is the agent's last report of this revision. It is nil unless the agent watches for this holder.
	agentReport *Report
}

// peers returns what another holder asks of the same cluster, if the engine has been told.
type peers func(holder string) (Desired, bool)

// reconcile returns the holder's report, or cluster.ErrPending.
func (r *reconciler) reconcile(ctx context.Context, d Desired) (Report, error) {
	s, err := parseSpec(d)
	if err != nil {
		return invalidReport(d, err), nil
	}
	r.memory.resetFor(s)
	res := newResource(s, r.observer, &r.memory.history)

	report, relayed := r.relayAgentReport(res)
	if !relayed {
		if report, err = r.converge(ctx, res); err == nil {
			r.memory.readBackoff = backoff{}
		} else if r.retryRead(err) {
			report = unreadableReport(s, r.memory.report, r.agentReport, res.secrets, err)
		} else {
			return Report{}, cluster.ErrPending
		}
	}
	return completeReport(report, s, res.history, r.memory.drift.records, res.secrets), nil
}

// converge does all that the holder asks, as far as it can be done now. Its error is a failed read.
func (r *reconciler) converge(ctx context.Context, res *resource) (report Report, err error) {
	s := res.spec
	if s.manifest == nil {
		report.Health.State = Missing
	} else if report, err = r.convergeManifest(ctx, res); err != nil {
		return Report{}, err
	}
	// A retired resource stays until the manifest that replaces it has been applied.
	if r.opts.ReadOnly || s.manifest != nil && !report.Current {
		report.Removed = !r.opts.ReadOnly && len(s.Retired) == 0
		return report, nil
	}
	retained, problem, err := r.removeRetired(ctx, res)
	report.Removed, report.Retained, report.Problem = problem == nil, retained, cmp.Or(report.Problem, problem)
	return report, err
}

// convergeManifest applies the manifest, restarts pods if that is due, and reports on the result.
func (r *reconciler) convergeManifest(ctx context.Context, res *resource) (Report, error) {
	restarts := &restarter{resource: res, schedule: r.schedule, memory: &r.memory.restart, peers: r.peers, grace: r.opts.Grace}
	a, problem, err := r.sync(ctx, res, restarts)
	if apierrors.IsNotFound(err) {
		err = rediscoverKind(ctx, r.observer, res.spec.target)
	}
	if errors.Is(err, cluster.ErrNoKind) {
		r.observer.interests, res.unwatched = nil, nil
		res.set(nil)
		r.memory.crd.watch(r.observer, r.schedule)
		a, problem, err = assessment{}, unservedProblem(ctx, r.observer.client, res.spec.target), nil
	}
	if err != nil {
		return Report{}, err
	}
	if restarts.delaysReport(r.memory.report) {
		return Report{}, cluster.ErrPending
	}
	if problem, err = restarts.afterApply(ctx, a, problem); err != nil {
		return Report{}, err
	}
	report, err := r.report(ctx, res, a, problem)
	if err != nil {
		return Report{}, err
	}
	report.Health = healthBeforeRestart(report.Health, res.ref, r.memory.restart.changed)
	// If the resource goes before the agent has seen it, the agent's report stays the same and is not sent
	// again. So read it again later, unless a report arrives first.
	if res.live != nil && r.agentReport != nil && len(r.agentReport.Live) == 0 {
		r.schedule.requeueAfter(agentLag)
	}
	return report, nil
}

// report gathers the health and the connection details of the resource as sync left it.
func (r *reconciler) report(ctx context.Context, res *resource, a assessment, problem *Problem) (_ Report, err error) {
	report, rule := newReport(res.spec, res.observation, a, problem, res.history, r.opts.ReadOnly)
	switch {
	case report.Health.State != "":
	case agentSawLatest(r.agentReport, res.history):
		report.Health = r.agentReport.Health // The agent watches the pods too.
	default:
		checker := healthChecker{observer: r.observer, schedule: r.schedule, memory: &r.memory.diagnosis, patience: r.opts.Patience}
		if report.Health, err = checker.check(ctx, res.spec, res.observation, rule); err != nil {
			return Report{}, err
		}
	}
	if res.live != nil {
		if report.Details, err = readDetails(ctx, res, func() { r.memory.crd.watch(r.observer, r.schedule) }); err != nil {
			return Report{}, err
		}
		report.Live, report.Unredacted = encodeLive(res.spec, res.live, res.secrets)
	}
	if res.unwatched != nil {
		report.Problem = cmp.Or(report.Problem, &Problem{CannotObserve, res.unwatched.Error()})
	}
	return report, nil
}

// removeRetired removes what the holder no longer wants, and lists what stays because of its data. It
// returns neither a problem nor an error once all of that is done.
func (r *reconciler) removeRetired(ctx context.Context, res *resource) (retained []Retained, problem *Problem, err error) {
	m := r.memory
	maps.DeleteFunc(m.removals, func(old Retired, _ *removal) bool { return !slices.Contains(res.spec.Retired, old) })
	for _, retired := range res.spec.Retired {
		if m.removals == nil {
			m.removals = map[Retired]*removal{}
		}
		m.removals[retired] = cmp.Or(m.removals[retired], &removal{})
		rm := remover{
			spec: res.spec, retired: retired, current: res.observation, peers: r.peers,
			observer: r.observer, schedule: r.schedule, history: res.history, progress: m.removals[retired],
		}
		waiting, failure := rm.remove(ctx)
		problem, err = cmp.Or(problem, waiting), cmp.Or(err, failure)
		if rm.progress.done && rm.progress.data != "" {
			retained = append(retained, Retained{retired.Target, rm.progress.data})
		}
	}
	return retained, problem, err
}

// retryRead schedules the retry of a failed read, and says whether the failure is to be reported. One
// that may pass by itself is reported only once it has outlasted Options.Grace.
func (r *reconciler) retryRead(err error) (report bool) {
	if errors.Is(err, cluster.ErrPending) {
		return false
	}
	if _, watching := errors.AsType[watchError](err); watching {
		return true // The feed has waited out the grace already, and wakes the holder when it is back.
	}
	b, limit := &r.memory.readBackoff, brokenRetry
	if cluster.Denied(err) {
		limit = refusedRetry
	}
	b.fail(r.schedule.start, limit)
	r.schedule.requeueAt(b.until)
	if due := b.since.Add(r.opts.Grace); !cluster.Denied(err) && time.Now().Before(due) {
		r.schedule.requeueAt(due)
		return false
	}
	return true
}

// rediscoverKind follows a "not found" about the kind itself: its CRD has been deleted, or serves this
// version no more. It returns cluster.ErrNoKind if discovery agrees, and otherwise another error.
func rediscoverKind(ctx context.Context, o *observer, t Target) error {
	o.client.Invalidate(t.gvk().GroupVersion())
	if _, err := o.client.Kind(ctx, t.gvk()); err != nil {
		return err
	}
	o.feeds.Retry()
	return fmt.Errorf("the cluster lists the kind of %s, but does not serve it", t)
}

// unservedProblem says that the cluster does not serve the target's kind, and whether a CRD can change that.
func unservedProblem(ctx context.Context, client *cluster.Client, t Target) *Problem {
	lack := fmt.Sprintf("the cluster does not serve %s in %s", t.Kind, t.APIVersion)
	if other, err := client.AnyVersion(ctx, t.gvk()); err == nil && other.Version != t.gvk().Version {
		lack += fmt.Sprintf(", but in %s", other.GroupVersion())
	}
	if servable.BuiltIn(t.gvk().Group) {
		return &Problem{NotServed, lack + ". No CRD adds to Kubernetes' own groups: check the manifest's apiVersion and kind"}
	}
	return &Problem{WaitingForCRD, fmt.Sprintf("%s waits for its CRD: %s", t, lack)}
}
