package providerconfig

import (
	"context"

	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// An engagement is a time in which the hub's engine works through one connection.
type engagement struct {
	on  *connection
	ctx context.Context
	end context.CancelFunc
}

// expect says which cluster the spoke's ProviderConfig stands for.
func (s *spoke) expect(e expectation) {
	s.update(s.ctx, func() {
		s.expected = e
		s.arrangeEngine()
	})
}

func (s *spoke) recordedCluster() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.expected.recorded
}

// identityChanged stops the engine, if need be, before another cluster can get a request from it.
func (s *spoke) identityChanged(c *connection) {
	s.update(c.ctx, func() {
		if s.active == c {
			s.arrangeEngine()
		}
	})
}

// arrangeEngine runs an engine only while the connection in use leads to the recorded cluster. It is
// called with the lock held.
func (s *spoke) arrangeEngine() {
	old, wanted := s.engaged, false
	if s.active != nil {
		s.seen.clusterID = s.active.tracker.ID()
		refusal := s.expected.refusal(s.seen.clusterID)
		if refusal != s.seen.refused && refusal != (fault{}) {
			s.doubt() // Nothing else would notice that the recorded cluster is back.
		}
		s.seen.refused, wanted = refusal, s.expected.judge(s.seen.clusterID) == deliver
	}
	if wanted && old != nil && old.on == s.active {
		return
	}
	s.engaged, s.unfollow, s.seen.cluster = nil, nil, nil
	if wanted {
		s.engage()
	}
	// Only now, so that new credentials for the same cluster leave no moment without an engine.
	if old != nil {
		old.end()
	}
	s.arrangeFollowing()
}

func (s *spoke) engage() {
	e := &engagement{on: s.active}
	e.ctx, e.end = context.WithCancel(s.active.ctx)
	if err := s.p.aware.Engage(e.ctx, multicluster.ClusterName(s.name), s.active.cluster); err != nil {
		e.end()
		s.seen.down = fault{reasonUnreachable, err.Error()}
		return
	}
	s.engaged = e
}
