package converge

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// This file is about an engine on the hub that writes, while an agent's read-only engine watches for it.

// agentLag is how long an agent may report an older state than this engine has seen before the engine
// reads the resource again. Versions go backwards when a cluster is restored.
const agentLag = 5 * time.Second

// relayAgentReport answers from the agent's report, if that shows nothing to do. Anything else takes a full
// reconcile, which reads the resource itself: so neither a lagging cache nor a false report causes a write.
func (r *reconciler) relayAgentReport(res *resource) (_ Report, relayed bool) {
	m, h, agent := r.memory, res.history, r.agentReport
	if !r.observer.delegated() {
		return Report{}, false
	}
	if agent != nil && r.trigger.agentReported {
		h.recordAgentJob(res.spec, agent)
	}
	if !isSettled(m.report, res.spec.Revision) || !m.readBackoff.since.IsZero() || r.trigger.changed {
		return Report{}, false
	}
	// The agent does not watch the Secrets and ConfigMaps that restart a workload, so those watches stay.
	r.observer.interests = append(r.observer.interests, m.restart.interests...)
	if m.restart.busy {
		return Report{}, false
	}
	if agent == nil {
		return *m.report, true
	}
	switch order, ordered := compareAgentVersion(agent, h); {
	case ordered && order < 0:
		return *m.report, r.schedule.waitForCache(&m.lagSince, agentLag)
	case !ordered || !agent.Current || agent.Drifted || agent.Problem != nil:
		return Report{}, false
	}
	if version := liveIn(agent).GetResourceVersion(); version != h.version {
		h.version, h.deletable = version, nil
	}
	m.lagSince = time.Time{}
	return mergeAgentReport(*m.report, agent, res.spec, res.secrets), true
}

// isSettled reports whether the last report is about the revision, and leaves nothing to do.
func isSettled(last *Report, revision string) bool {
	return last != nil && last.Revision == revision && last.Current && last.Removed && !last.Drifted && last.Problem == nil &&
		len(last.UnknownFields) == 0
}

// compareAgentVersion orders the state in the agent's report against the newest that this engine has
// seen. States of different resources have no order.
func compareAgentVersion(agent *Report, h *history) (order int, ordered bool) {
	live := liveIn(agent)
	if h.uid == "" || live.GetUID() != h.uid {
		return 0, false
	}
	return cluster.Order(live.GetResourceVersion(), h.version)
}

// agentSawLatest reports whether the agent has judged the very state that this engine saw last.
func agentSawLatest(agent *Report, h *history) bool {
	if agent == nil || !agent.Current || agent.Problem != nil {
		return false
	}
	order, ordered := compareAgentVersion(agent, h)
	return ordered && order == 0
}

// mergeAgentReport returns r with what the agent has seen. It redacts the resource again: the agent was
// sent no secret value, and so cannot have found one that the resource repeats in another field.
func mergeAgentReport(r Report, agent *Report, s *spec, secrets *redact.Secrets) Report {
	r.Live, r.Unredacted, r.Details, r.Holders = agent.Live, nil, agent.Details, agent.Holders
	r.Current, r.Drifted, r.RuleReady, r.Health = agent.Current, agent.Drifted, agent.RuleReady, agent.Health
	if s.Reveal {
		r.Unredacted = agent.Unredacted
	}
	if len(s.secret) > 0 && len(agent.Live) > 0 {
		live := liveIn(agent).Object
		secrets.Resource(live, s.public)
		r.Live = encode(live)
	}
	return r
}

func liveIn(r *Report) *unstructured.Unstructured {
	live := &unstructured.Unstructured{}
	if json.Unmarshal(r.Live, &live.Object) != nil {
		live.Object = nil
	}
	return live
}

// managedIndex knows which resources had the engine's label when their kind was first listed, or have
// been written since. With that one list, an engine without watches creates a resource without reading it.
type managedIndex struct {
	mu    sync.Mutex
	kinds map[schema.GroupResource]*indexedKind
}

type indexedKind struct {
	listed sync.Once
	// keys is nil until the list has succeeded, and is guarded by managedIndex.mu.
	keys sets.Set[string]
}

// add counts a resource as managed from now on, and reports whether it is known not to have been before.
func (x *managedIndex) add(ctx context.Context, client *cluster.Client, ref cluster.Ref) (isNew bool) {
	x.mu.Lock()
	kind := x.kinds[ref.Kind.GroupResource()]
	if kind == nil {
		kind = &indexedKind{}
		x.kinds[ref.Kind.GroupResource()] = kind
	}
	x.mu.Unlock()

	kind.listed.Do(func() {
		keys := sets.New[string]()
		_, err := client.Each(ctx, byLabel(ref, "").Scope, func(u *unstructured.Unstructured) bool {
			keys.Insert(ref.Kind.Ref(u.GetNamespace(), u.GetName()).Key())
			return true
		})
		x.mu.Lock()
		defer x.mu.Unlock()
		if err == nil {
			kind.keys = keys
		}
	})
	x.mu.Lock()
	defer x.mu.Unlock()
	if kind.keys == nil || kind.keys.Has(ref.Key()) {
		return false
	}
	kind.keys.Insert(ref.Key())
	return true
}

// remove counts a resource as no longer managed.
func (x *managedIndex) remove(ref cluster.Ref) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if kind := x.kinds[ref.Kind.GroupResource()]; kind != nil {
		kind.keys.Delete(ref.Key())
	}
}
