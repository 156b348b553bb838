package converge

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// agentLag is how long an agent may report an older state than this engine has seen before the
// engine looks again. Versions go backwards when a cluster is restored.
const agentLag = 5 * time.Second

// relay answers from the agent's report, if that tells of nothing to do. Anything else takes a full
// pass, which reads the resource itself: so neither a lagging cache nor a false report causes a write.
func (p *pass) relay() (Report, bool) {
	m, last, seen := p.memory, p.memory.report, p.observed
	if !p.delegated() {
		return Report{}, false
	}
	if seen != nil && p.news.observed {
		p.noteObservedEnd(seen)
	}
	settled := last != nil && last.Revision == p.plan.Revision && m.reading.since.IsZero() &&
		last.Current && last.Removed && !last.Drifted && last.Problem == nil
	if !settled || p.news.look || !p.keepSources() {
		return Report{}, false
	}
	if seen == nil {
		return *last, true
	}
	switch order, ordered := p.order(seen); {
	case ordered && order < 0:
		return *last, p.lagging(agentLag)
	case !ordered || !seen.Current || seen.Drifted || seen.Problem != nil:
		return Report{}, false
	}
	if version := liveIn(seen).GetResourceVersion(); version != m.version {
		m.version, m.sole = version, nil
	}
	m.lagSince = time.Time{}
	return p.withObservation(*last, seen), true
}

// awaitAgent asks for another look at a resource that the agent has yet to see. Should it go before the
// agent does, the agent's report would stay as it is, and so not be sent again. A report ends the wait.
func (p *pass) awaitAgent() {
	if p.delegated() && p.live != nil && p.observed != nil && len(p.observed.Live) == 0 {
		p.at(time.Now().Add(agentLag))
	}
}

// order compares the state in the agent's report with the newest that this engine has seen.
func (p *pass) order(seen *Report) (order int, ordered bool) {
	live := liveIn(seen)
	if p.memory.uid == "" || live.GetUID() != p.memory.uid {
		return 0, false
	}
	return cluster.Order(live.GetResourceVersion(), p.memory.version)
}

// withObservation returns r with what the agent has seen. The agent was sent no secret value, and
// so cannot have found one that the resource repeats in another place.
func (p *pass) withObservation(r Report, seen *Report) Report {
	r.Live, r.Unredacted, r.Details, r.Holders = seen.Live, nil, seen.Details, seen.Holders
	r.Current, r.Drifted, r.RuleReady, r.Health = seen.Current, seen.Drifted, seen.RuleReady, seen.Health
	if p.plan.Reveal {
		r.Unredacted = seen.Unredacted
	}
	if len(p.plan.secret) > 0 && len(seen.Live) > 0 {
		live := liveIn(seen).Object
		p.secrets.Resource(live, p.plan.public)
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

// deletableUnread reports whether a deletion by name needs no more of a resource than its UID and
// version. A CRD's spec says where to look for its occupants.
func (p *pass) deletableUnread(live *unstructured.Unstructured) bool {
	return live.GetDeletionTimestamp() == nil && slices.Equal(holders(live), []string{p.plan.Name}) &&
		p.origin(live) == deletion.Made && live.GroupVersionKind().GroupKind() != crdKind
}

// recall returns, once, a stand-in for the retired resource, which spares an engine without watches
// the read before a deletion. The server refuses that deletion if the resource has changed since.
func (r *remover) recall() *unstructured.Unstructured {
	seen := r.memory.sole
	if seen == nil || !r.delegated() || r.retired.Removal != Delete || r.retired.Wanted || !seen.ref.Same(r.old) {
		return nil
	}
	r.memory.sole = nil
	old := &unstructured.Unstructured{}
	old.SetAnnotations(map[string]string{markKey(r.holder): mark{object: r.holder, digest: noDelivery}.String()})
	old.SetGroupVersionKind(r.retired.gvk())
	old.SetName(r.old.Name)
	old.SetUID(seen.uid)
	old.SetResourceVersion(seen.version)
	return old
}

// census knows which resources had our label when it first asked, or have been written since. With
// one list for each kind, it lets a delegating engine create a resource without reading it first.
type census struct {
	mu    sync.Mutex
	kinds map[schema.GroupResource]*roll
}

type roll struct {
	taken sync.Once
	mu    sync.Mutex
	// keys is nil if the list failed.
	keys sets.Set[string]
}

// lacks reports whether the resource is known not to be ours yet, and counts it as ours from now on.
func (c *census) lacks(ctx context.Context, client *cluster.Client, ref cluster.Ref) bool {
	c.mu.Lock()
	r := c.kinds[ref.Kind.GroupResource()]
	if r == nil {
		r = &roll{}
		c.kinds[ref.Kind.GroupResource()] = r
	}
	c.mu.Unlock()

	r.taken.Do(func() {
		keys := sets.New[string]()
		_, err := client.Each(ctx, byLabel(ref, "").Scope, func(u *unstructured.Unstructured) bool {
			keys.Insert(ref.Kind.Ref(u.GetNamespace(), u.GetName()).Key())
			return true
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil {
			r.keys = keys
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil || r.keys.Has(ref.Key()) {
		return false
	}
	r.keys.Insert(ref.Key())
	return true
}

// drop takes a resource that is no longer ours off the roll.
func (c *census) drop(ref cluster.Ref) {
	c.mu.Lock()
	r := c.kinds[ref.Kind.GroupResource()]
	c.mu.Unlock()
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.keys.Delete(ref.Key())
	}
}

func newCensus() *census { return &census{kinds: map[schema.GroupResource]*roll{}} }
