package converge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/health"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// This file decides what to report. It makes no request and has no clock.

// invalidReport is the report on a Desired that cannot be parsed.
func invalidReport(d Desired, err error) Report {
	return Report{Name: d.Name, Revision: d.Revision, Health: Health{Unknown, err.Error()}, Problem: &Problem{InvalidDesired, err.Error()}}
}

// newReport reports all that takes no further read. It leaves Health empty if that has to be judged from
// the resource's status, by the rule that it returns if there is one.
func newReport(s *spec, o observation, a assessment, problem *Problem, h *history, readOnly bool) (Report, *health.Rule) {
	if problem.is(WaitingForNamespace) && len(validation.IsDNS1123Label(o.ref.Namespace)) > 0 {
		problem = &Problem{InvalidDesired, "the manifest's metadata.namespace cannot be a namespace's name, which has at most 63 lower-case letters, digits and hyphens"}
	}
	r := Report{Current: a.current, Drifted: a.drifted(), Problem: problem}
	if readOnly && a.unmarked && !s.ReportOnly {
		r.Current = false // This makes the engine that applies read the resource, and put the mark back.
	}
	healthRule, healthErr := health.Compile(s.HealthRule)
	readyRule, readyErr := health.Compile(s.ReadyRule)
	if readyErr != nil {
		r.Problem = cmp.Or(r.Problem, &Problem{InvalidDesired, "the readiness rule is not valid: " + ruleError(s, readyErr)})
	}
	switch {
	case healthErr != nil:
		r.Health = Health{Unknown, "the health rule is not valid: " + ruleError(s, healthErr)}
		r.Problem = cmp.Or(r.Problem, &Problem{InvalidDesired, r.Health.Message})
	case o.unwatched != nil:
		r.Health = Health{Unknown, o.unwatched.Error()}
	case o.live == nil && a.current:
		r.Health = removedJobHealth(h.jobOutcome(s))
	default:
		r.Health = undeliveredHealth(o, a, problem)
	}
	if o.live == nil {
		return r, healthRule
	}
	if readyRule != nil {
		r.RuleReady, _ = readyRule.Holds(withDoubles(o.live.Object)) // A field that is not there yet means not ready.
	}
	_, r.UnknownFields = knownPart(s, o.live)
	if others := mark.OtherHolders(o.live, s.Name); len(others) > 0 {
		r.Holders = others
	}
	return r, healthRule
}

// withDoubles returns a resource as provider-kubernetes shows it to a readiness rule: every number is a double.
func withDoubles(resource map[string]any) (copied map[string]any) {
	_ = json.Unmarshal(encode(resource), &copied) // It has just been encoded.
	return copied
}

// undeliveredHealth is the health of a resource that is absent or has not been given this manifest, and
// empty for any other. Such a resource is not healthy, however well it does on the last manifest.
func undeliveredHealth(o observation, a assessment, problem *Problem) Health {
	switch {
	case o.live == nil && problem != nil:
		return Health{Missing, problem.Message}
	case o.live == nil && a.deleted:
		return Health{Missing, o.ref.String() + " has been deleted"}
	case o.live == nil:
		return Health{Missing, o.ref.String() + " does not exist"}
	case a.current || o.live.GetDeletionTimestamp() != nil:
		return Health{}
	case problem == nil:
		return Health{Progressing, "the latest change has not been applied yet"}
	case problem.is(ApplyFailed):
		return Health{Progressing, problem.Message}
	}
	return Health{Degraded, problem.Message}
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

// ruleError returns the text of an error in a rule, which may quote the rule and so a secret value.
func ruleError(s *spec, err error) string {
	if s.Withheld {
		err = redact.Error(err)
	}
	return err.Error()
}

// encodeLive returns Report.Live and Report.Unredacted.
func encodeLive(s *spec, resource *unstructured.Unstructured, secrets *redact.Secrets) (live, unredacted json.RawMessage) {
	shown := &unstructured.Unstructured{Object: maps.Clone(resource.Object)}
	shown.Object["metadata"] = maps.Clone(field.Map(resource.Object, "metadata"))
	shown.SetManagedFields(nil)
	if annotations := shown.GetAnnotations(); annotations[compare.LastApplied] != "" {
		// This annotation repeats a whole manifest, which may be an older one with older secrets.
		delete(annotations, compare.LastApplied)
		shown.SetAnnotations(annotations)
	}
	plain := encode(shown.Object)
	if len(s.secret) == 0 {
		return plain, nil
	}
	hidden := shown.DeepCopy().Object
	secrets.Resource(hidden, s.public)
	if live = encode(hidden); s.Reveal && !bytes.Equal(live, plain) {
		unredacted = plain
	}
	return live, unredacted
}

// unreadableReport is the report while reads of the cluster fail with err. It keeps what the last report
// of this revision said. Last and agent may be nil.
func unreadableReport(s *spec, last, agent *Report, secrets *redact.Secrets, err error) (r Report) {
	if last != nil && last.Revision == s.Revision {
		r = *last
	}
	if agent == nil || s.manifest == nil {
		r.Problem, r.Health = &Problem{CannotObserve, explain(err)}, Health{Unknown, explain(err)}
		return r
	}
	// The agent sees what this engine cannot reach, so there is a problem only if a write is needed.
	r = mergeAgentReport(r, agent, s, secrets)
	if r.Problem = nil; !agent.Current || agent.Drifted && !s.ReportOnly {
		r.Problem = &Problem{ApplyFailed, explain(err)}
	}
	return r
}

// completeReport adds what earlier reconciles have seen, and takes secret values out of every message.
func completeReport(r Report, s *spec, h *history, drift []Drift, secrets *redact.Secrets) Report {
	r.Name, r.Revision, r.Applied, r.Adopted, r.Drift = s.Name, s.Revision, h.applied, h.adopted, drift
	r.Finished, r.Delivered = "", ""
	if outcome := h.jobOutcome(s); outcome != "" {
		r.Finished = s.digest + "/" + string(outcome)
	}
	if s.writes() && (s.ReportOnly || s.expires()) && h.wasDelivered(s) {
		r.Delivered = s.digest
	}
	if len(r.UnknownFields) > 0 {
		r.UnknownFields = textsOf(r.UnknownFields, secrets.Text)
	}
	r.Health.Message = shorten(secrets.Text(r.Health.Message), maxMessage)
	if r.Problem != nil {
		r.Problem = &Problem{r.Problem.Reason, shorten(secrets.Text(r.Problem.Message), maxMessage)}
	}
	return r
}
