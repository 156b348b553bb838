package converge

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/health"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// This file keeps a Job from running twice. The end of a Job is recorded as "DIGEST/OUTCOME", where the
// digest is that of its manifest.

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

// removedJobHealth is the health of a Job that has run and is gone.
func removedJobHealth(outcome health.Outcome) Health {
	switch outcome {
	case health.Complete:
		return Health{State: Healthy}
	case health.Failed:
		return Health{Degraded, "the Job failed, and has since been removed"}
	}
	return Health{Unknown, "the Job was removed while nothing watched it, and is not run again"}
}
