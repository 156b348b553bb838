package placement

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A refusal is why a spoke gets no new copy. Its message is made only on request, since a decision
// among thousands of spokes shows none of them.
type refusal int

const (
	admitted refusal = iota
	fenced
	unselected
	pruned
	draining
	cordoned
	tainted
	noDomain
	unreached
	tooOld
	tooFull
	stillDeleting
	refusalKinds
)

// refusalWords complete "is ..." for one spoke, and follow the number for several.
var refusalWords = [refusalKinds]string{
	fenced: "outside the Environment", unselected: "not selected", pruned: "being removed", draining: "draining", cordoned: "cordoned",
	tainted: "tainted", noDomain: "without the spreadBy label", unreached: "not reachable", tooOld: "too old",
	tooFull: "short of capacity", stillDeleting: "still deleting an earlier copy",
}

// filter returns the first reason for which the spoke gets no new copy, or admitted.
func (r *Rules) filter(s *Spoke) refusal {
	switch {
	case !r.Reaches(s):
		return fenced
	case r.unmatchedSelector(s) != nil:
		return unselected
	case s.Pruned:
		return pruned
	case s.draining():
		return draining
	case s.Cordoned:
		return cordoned
	case r.blockingTaint(s) != nil:
		return tainted
	case r.spreadBy != "" && s.Labels[r.spreadBy] == "":
		return noDomain
	case r.count > 0 && s.Reach != Reachable:
		// Without a count there is no choice to make, and the copy waits for its spoke.
		return unreached
	case r.minVersion != nil && (s.Version == nil || s.Version.LessThan(r.minVersion)):
		return tooOld
	case r.unmetNeed(s) != nil:
		return tooFull
	default:
		return admitted
	}
}

// describe completes a sentence that starts with the spoke.
func (r *Rules) describe(why refusal, s *Spoke) string {
	switch why {
	case fenced:
		if r.environment != "" {
			return "is not a spoke of Environment " + r.environment
		}
		return r.environments.Membership(s.marks()).String() + ", and the claim's namespace is in no Environment"
	case unselected:
		return "does not match the selector " + r.unmatchedSelector(s).String()
	case tainted:
		return "has the taint " + r.blockingTaint(s).ToString() + ", which the claim does not tolerate"
	case noDomain:
		return "has no label " + r.spreadBy + " to spread by"
	case tooOld:
		if s.Version == nil {
			return fmt.Sprintf("needs Kubernetes %s, has reported no version", r.minVersion)
		}
		return fmt.Sprintf("needs Kubernetes %s, runs %s", r.minVersion, s.Version)
	case tooFull:
		n := r.unmetNeed(s)
		free := s.Free[n.resource]
		return fmt.Sprintf("needs %s %s, %s free", n.amount.String(), n.resource, free.String())
	default:
		return "is " + refusalWords[why]
	}
}

func (r *Rules) unmatchedSelector(s *Spoke) labels.Selector {
	for _, selector := range r.selectors {
		if !selector.Matches(labels.Set(s.Labels)) {
			return selector
		}
	}
	return nil
}

func (r *Rules) blockingTaint(s *Spoke) *corev1.Taint {
	return cmp.Or(s.untolerated(corev1.TaintEffectNoExecute, r.tolerations), s.untolerated(corev1.TaintEffectNoSchedule, r.tolerations))
}

func (r *Rules) unmetNeed(s *Spoke) *need {
	for i := range r.minFree {
		if free := s.Free[r.minFree[i].resource]; free.Cmp(r.minFree[i].amount) < 0 {
			return &r.minFree[i]
		}
	}
	return nil
}
