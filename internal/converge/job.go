package converge

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/health"
)

// finished is the manifest's digest and the outcome of its Job, or a record about another manifest.
func (p *pass) finished() string {
	if strings.HasPrefix(p.memory.finished, p.plan.digest+"/") {
		return p.memory.finished
	}
	return p.plan.Finished
}

// ranBefore reports whether the manifest's Job has run, and the live one is a later Job of the same name.
// An undo leaves that one in place, since putting the earlier one back would run it again.
func (p *pass) ranBefore() bool {
	if p.live == nil || !p.plan.target.is(jobKind) || !strings.HasPrefix(p.plan.Finished, p.plan.digest+"/") {
		return false
	}
	applied := markOn(p.live, p.plan.Name).digest
	return applied != "" && applied != p.plan.digest
}

// outcome is how the Job of this manifest ended, if it has.
func (p *pass) outcome() health.Outcome {
	if outcome, ok := strings.CutPrefix(p.finished(), p.plan.digest+"/"); ok && p.plan.target.is(jobKind) {
		return health.Outcome(outcome)
	}
	return ""
}

// noteEnd remembers how a Job ended. A short time to live may leave no more of it than the last
// event of a watch.
func (p *pass) noteEnd(job *unstructured.Unstructured, gone bool) {
	if !p.plan.target.is(jobKind) || markOn(job, p.plan.Name).digest != p.plan.digest {
		return
	}
	outcome := health.Ended(job.Object)
	if outcome != "" {
		p.memory.finished = p.plan.digest + "/" + string(outcome)
	}
	p.memory.interrupted = gone && outcome == ""
}

func (p *pass) noteObservedEnd(seen *Report) {
	if p.plan.target.is(jobKind) {
		p.memory.finished = cmp.Or(seen.Finished, p.memory.finished)
		p.memory.interrupted = seen.Drifted && len(seen.Live) == 0
	}
}

// spent reports whether a Job that is not there must not run again. One that could have expired
// while nobody watched is taken to have done so: running a Job twice is the greater harm.
func (p *pass) spent() bool {
	return p.outcome() != "" || p.plan.expires() && p.wasDelivered() && !p.memory.interrupted
}

// spentHealth is the health of such a Job.
func (p *pass) spentHealth() Health {
	switch p.outcome() {
	case health.Complete:
		return Health{State: Healthy}
	case health.Failed:
		return Health{Degraded, "the Job failed, and has since been removed"}
	}
	return Health{Unknown, "the Job was removed while nothing watched it, and is not run again"}
}
