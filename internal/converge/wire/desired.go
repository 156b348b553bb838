// Package wire converts between the engine's types and the agent protocol's.
package wire

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
)

// BatchBytes is the size at which a message takes no further item. It is small, so that heartbeats
// get their turn on a slow link.
const BatchBytes = 128 << 10

// FromDesired returns d as a message.
func FromDesired(d converge.Desired) *agentv1.Desired {
	return &agentv1.Desired{
		Name:     d.Name,
		Revision: d.Revision,
		Manifest: d.Manifest,
		Create:   d.Create,
		Update:   d.Update,
		Recreate: d.Recreate,
		Retired: each(d.Retired, func(r converge.Retired) *agentv1.Retired {
			return &agentv1.Retired{
				Target: fromTarget(r.Target), Removal: string(r.Removal), Successor: string(r.Successor),
				Wanted: r.Wanted, Overrides: fromOverrides(r.Overrides), Observed: r.Observed, Retained: r.Retained,
			}
		}),
		Hubs:           d.Hubs,
		ClaimNamespace: d.ClaimNamespace,
		Reclaim:        d.Reclaim,
		Replaces:       d.Replaces,
		Overrides:      fromOverrides(d.Overrides),
		Inherited:      d.Inherited,
		ReportOnly:     d.ReportOnly,
		Ignore:         d.Ignore,
		HealthRule:     d.HealthRule,
		ReadyRule:      d.ReadyRule,
		Finished:       d.Finished,
		Delivered:      d.Delivered,
		Sensitive:      d.Sensitive,
		Reveal:         d.Reveal,
		Withheld:       d.Withheld,
		Details: each(d.Details, func(d converge.Detail) *agentv1.Detail {
			return &agentv1.Detail{Target: fromTarget(d.Target), FieldPath: d.FieldPath, Key: d.Key}
		}),
	}
}

// ToDesired undoes FromDesired.
func ToDesired(m *agentv1.Desired) converge.Desired {
	return converge.Desired{
		Name:     m.GetName(),
		Revision: m.GetRevision(),
		Manifest: m.GetManifest(),
		Create:   m.GetCreate(),
		Update:   m.GetUpdate(),
		Recreate: m.GetRecreate(),
		Retired: each(m.GetRetired(), func(r *agentv1.Retired) converge.Retired {
			return converge.Retired{
				Target: toTarget(r.GetTarget()), Removal: converge.Removal(r.GetRemoval()), Successor: types.UID(r.GetSuccessor()),
				Wanted: r.GetWanted(), Overrides: toOverrides(r.GetOverrides()), Observed: r.GetObserved(), Retained: r.GetRetained(),
			}
		}),
		Hubs:           m.GetHubs(),
		ClaimNamespace: m.GetClaimNamespace(),
		Reclaim:        m.GetReclaim(),
		Replaces:       m.GetReplaces(),
		Overrides:      toOverrides(m.GetOverrides()),
		Inherited:      m.GetInherited(),
		ReportOnly:     m.GetReportOnly(),
		Ignore:         m.GetIgnore(),
		HealthRule:     m.GetHealthRule(),
		ReadyRule:      m.GetReadyRule(),
		Finished:       m.GetFinished(),
		Delivered:      m.GetDelivered(),
		Sensitive:      m.GetSensitive(),
		Reveal:         m.GetReveal(),
		Withheld:       m.GetWithheld(),
		Details: each(m.GetDetails(), func(d *agentv1.Detail) converge.Detail {
			return converge.Detail{Target: toTarget(d.GetTarget()), FieldPath: d.GetFieldPath(), Key: d.GetKey()}
		}),
	}
}

func fromTarget(t converge.Target) *agentv1.Target {
	return &agentv1.Target{ApiVersion: t.APIVersion, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name}
}

func toTarget(m *agentv1.Target) converge.Target {
	return converge.Target{APIVersion: m.GetApiVersion(), Kind: m.GetKind(), Namespace: m.GetNamespace(), Name: m.GetName()}
}

func fromOverrides(o converge.Overrides) *agentv1.Overrides {
	if o == (converge.Overrides{}) {
		return nil
	}
	return &agentv1.Overrides{Own: o.Own, HoldsData: o.HoldsData, Propagation: string(o.Propagation)}
}

func toOverrides(m *agentv1.Overrides) converge.Overrides {
	return converge.Overrides{Own: m.GetOwn(), HoldsData: m.GetHoldsData(), Propagation: metav1.DeletionPropagation(m.GetPropagation())}
}

func each[A, B any](in []A, convert func(A) B) []B {
	var out []B
	for _, a := range in {
		out = append(out, convert(a))
	}
	return out
}
