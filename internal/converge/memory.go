package converge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/health"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// memory is what one reconcile of a holder leaves for the next. Losing it costs reads, but no write to
// a converged resource.
type memory struct {
	// report is the last that was published.
	report *Report
	// reportOwed is true from a Set until the next report, which the host awaits even if it repeats the last.
	reportOwed  bool
	readBackoff backoff
	// removals has the progress of each Desired.Retired that has been started on.
	removals map[Retired]*removal

	// These are from the spec that the rest is about.
	revision, digest, secretSum string
	ignore                      []string
	target                      Target

	// These are reset when the manifest names another resource.
	history   history
	drift     driftLog
	diagnosis diagnosis
	restart   restartMemory

	// These are reset when the manifest changes.
	writes writeMemory
	crd    crdWait
	// lagSince is when a cache or the agent was first found to be behind what is known to have happened.
	lagSince time.Time
}

// resetFor forgets what was about an earlier spec and does not hold for this one.
func (m *memory) resetFor(s *spec) {
	if m.revision != s.Revision {
		m.revision, m.history.applied, m.history.adopted = s.Revision, false, false
		// Policies and ignored fields bear on a refusal as much as the manifest does.
		m.writes.retry = writeRetry{}
	}
	if !slices.Equal(m.ignore, s.Ignore) {
		m.ignore, m.writes.contest = s.Ignore, contest{}
	}
	target := s.target
	target.APIVersion = target.gvk().Group // The version is not part of the resource's identity.
	if m.target != target {
		// The deletion of the earlier resource still needs history.deletable.
		m.target, m.history = target, history{deletable: m.history.deletable}
		m.drift, m.diagnosis, m.restart = driftLog{}, diagnosis{}, restartMemory{}
	}
	if m.digest != s.digest || m.secretSum != s.secretSum {
		m.history.rotated = m.digest == s.digest
		m.digest, m.secretSum = s.digest, s.secretSum
		m.writes, m.crd, m.lagSince = writeMemory{}, crdWait{}, time.Time{}
	}
}

// writeMemory is what the writes of one manifest leave for later reconciles.
type writeMemory struct {
	// altered has the values, by path, that our last write came back with instead of the manifest's.
	altered map[string]any
	// mutators is assessment.mutators, which is looked up once. It is nil until then.
	mutators *string
	retry    writeRetry
	contest  contest
	// search is the last search for obstacles since an apply succeeded.
	search obstacleSearch
	// patched is true from the removal of obstacles until the apply that follows it, which may be in
	// another reconcile.
	patched bool
	// schemaRecheck spaces out the questions whether the schema has gained a field that was left out.
	schemaRecheck backoff
}

// history is what this engine knows to have happened to the manifest's resource.
type history struct {
	// requested is true once a request has named the resource. After that it is never presumed absent.
	requested bool
	// uid and version are those of the newest state seen, and empty if that was its absence.
	uid     types.UID
	version string
	// deletable is that state, if the resource may be deleted in it without being read again.
	deletable *versionedRef
	// madeUID is the resource's UID, if it was seen to be this holder's and not adopted.
	madeUID types.UID
	// delivered is the digest of the manifest that the resource was last seen to have been given.
	delivered string
	// rotated is true if only secret values have changed since, which the digest does not show.
	rotated bool
	// applied and adopted are those of the Report, and are reset with each revision.
	applied, adopted bool
	// finished is Report.Finished, as "DIGEST/OUTCOME" with the digest of the Job's manifest. It keeps the Job
	// from running twice. Interrupted is true if a Job was seen to go before its end.
	finished    string
	interrupted bool
}

// versionedRef identifies one state of a resource.
type versionedRef struct {
	ref     cluster.Ref
	uid     types.UID
	version string
}

// noDelivery is a digest that no manifest has. In history.delivered it overrides Desired.Delivered.
const noDelivery = "none"

// record takes the newest state of the resource, which is nil for its absence.
func (h *history) record(s *spec, live *unstructured.Unstructured) {
	h.uid, h.version, h.deletable = "", "", nil
	if live == nil {
		return
	}
	h.requested, h.uid, h.version = true, live.GetUID(), live.GetResourceVersion()
	if h.madeUID != h.uid && (mark.On(live, s.Name).Made() || writtenByProvider(live)) && wasMade(live, s.Name, h.madeUID) {
		h.madeUID = h.uid
	}
	h.recordJob(s, live, false)
}

// wasDelivered reports whether the manifest is known to have reached the cluster before.
func (h *history) wasDelivered(s *spec) bool {
	return s.digest != "" && cmp.Or(h.delivered, s.Delivered) == s.digest
}

// jobOutcome returns how the manifest's Job ended, or "" if it has not or the manifest is no Job.
func (h *history) jobOutcome(s *spec) health.Outcome {
	for _, record := range []string{h.finished, s.Finished} {
		if outcome, ok := strings.CutPrefix(record, s.digest+"/"); ok && s.target.is(jobKind) {
			return health.Outcome(outcome)
		}
	}
	return ""
}

// recordJob remembers how a Job ended. Gone is true for the last state of a deleted Job: with a short
// time to live, that may be the only state that shows its end.
func (h *history) recordJob(s *spec, job *unstructured.Unstructured, gone bool) {
	if !s.target.is(jobKind) || mark.On(job, s.Name).Digest != s.digest {
		return
	}
	outcome := health.Ended(job.Object)
	if outcome != "" {
		h.finished = s.digest + "/" + string(outcome)
	}
	h.interrupted = gone && outcome == ""
}

// recordAgentJob is recordJob for a Job that the agent watches.
func (h *history) recordAgentJob(s *spec, agent *Report) {
	if s.target.is(jobKind) {
		h.finished = cmp.Or(agent.Finished, h.finished)
		h.interrupted = agent.Drifted && len(agent.Live) == 0
	}
}

// jobHasRun reports whether a Job that is absent must not be created again. One that could have expired
// while nobody watched is taken to have done so: running a Job twice is the greater harm.
func (h *history) jobHasRun(s *spec) bool {
	return h.jobOutcome(s) != "" || s.expires() && h.wasDelivered(s) && !h.interrupted
}

// isLaterJob reports whether the manifest's Job has run, and live is a later Job of the same name. An undo
// leaves that one in place, since putting the earlier one back would run it again.
func isLaterJob(s *spec, live *unstructured.Unstructured) bool {
	if live == nil || !s.target.is(jobKind) || !strings.HasPrefix(s.Finished, s.digest+"/") {
		return false
	}
	applied := mark.On(live, s.Name).Digest
	return applied != "" && applied != s.digest
}
