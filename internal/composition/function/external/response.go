package external

import (
	"errors"
	"maps"
	"slices"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func requirements(r *fnv1.Requirements) step.Requirements {
	wanted := step.Requirements{}
	//nolint:staticcheck // functions written for Crossplane 1 use the older field
	for _, selectors := range []map[string]*fnv1.ResourceSelector{r.GetExtraResources(), r.GetResources()} {
		for name, s := range selectors {
			wanted[name] = step.Selector{
				APIVersion: s.GetApiVersion(), Kind: s.GetKind(), Namespace: s.GetNamespace(),
				Name: s.GetMatchName(), Labels: s.GetMatchLabels().GetLabels(),
			}
		}
	}
	return wanted
}

var statuses = map[fnv1.Status]metav1.ConditionStatus{
	fnv1.Status_STATUS_CONDITION_TRUE:  metav1.ConditionTrue,
	fnv1.Status_STATUS_CONDITION_FALSE: metav1.ConditionFalse,
}

func applyResults(s *step.State, rsp *fnv1.RunFunctionResponse) {
	for _, r := range rsp.GetResults() {
		if r.GetSeverity() != fnv1.Severity_SEVERITY_NORMAL {
			s.Warn(redact.Summarize(errors.New(r.GetMessage()), "a warning"))
		}
	}
	for _, c := range rsp.GetConditions() {
		s.Conditions = append(s.Conditions, step.Condition{
			Type: c.GetType(), Status: statuses[c.GetStatus()], Reason: c.GetReason(), Message: c.GetMessage(),
			Claim: c.GetTarget() == fnv1.Target_TARGET_COMPOSITE_AND_CLAIM,
		})
	}
	if ttl := rsp.GetMeta().GetTtl().AsDuration(); ttl > 0 && (s.TTL == 0 || ttl < s.TTL) {
		s.TTL = ttl
	}
}

// applyDesired replaces the desired state: a function drops a resource by not returning it.
func applyDesired(s *step.State, state *fnv1.State) error {
	s.Composite = *desired(state.GetComposite())
	resources := state.GetResources()
	order := append(s.Order, slices.Sorted(maps.Keys(resources))...)
	s.Order, s.Desired = nil, make(map[string]*step.Desired, len(resources))
	for _, name := range order {
		if r, ok := resources[name]; ok && s.Desired[name] == nil {
			if err := s.SetDesired(name, desired(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

func desired(r *fnv1.Resource) *step.Desired {
	d := &step.Desired{Object: value.CopyObject(r.GetResource().AsMap()), ConnectionDetails: r.GetConnectionDetails()}
	for condition, ready := range readiness {
		if ready == r.GetReady() {
			d.Ready = condition
		}
	}
	return d
}
