package providerconfig

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// betweenProbes bounds the probes of a spoke that answers, however many of its Objects fail.
const betweenProbes = time.Second

// doubt asks for a probe. It takes no lock, so the fleet may call it.
func (s *spoke) doubt() {
	select {
	case s.doubts <- struct{}{}:
	default:
	}
}

// check probes the connection in use after each doubt, and from a failure on until the right
// cluster answers again.
func (s *spoke) check(c *connection) {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-s.doubts:
		}
		for delay := firstRetry; !s.probe(c) && pause(c.ctx, delay); {
			delay = min(2*delay, lastRetry)
		}
		if !pause(c.ctx, betweenProbes) {
			return
		}
	}
}

func (s *spoke) probe(c *connection) (answers bool) {
	began := time.Now()
	version, err := clusterinfo.Probe(c.ctx, c.cluster.GetConfig())
	if err == nil {
		err = c.tracker.Check(c.ctx)
	}
	s.update(c.ctx, func() {
		answers = err == nil && s.seen.refused == fault{}
		if err != nil {
			s.seen.down = fault{reasonUnreachable, err.Error()}
			s.p.h.Fleet.Unanswered(s.name, began)
		} else {
			s.seen.down, s.seen.version = fault{}, version
		}
	})
	return answers
}

// leaveToAgent has the hub follow the cluster only while no agent does. An agent that was connected
// is given the grace period to come back, which spares a restarted hub the lists.
func (s *spoke) leaveToAgent(agent delivery.State, wasConnected bool) {
	s.update(s.ctx, func() {
		blind := agent.Cluster != nil && agent.Cluster.Unreachable != ""
		if s.agentThere && !agent.Connected || s.agentSees && blind {
			s.doubt() // Its cluster may have gone with it, or be lost to the hub as well.
		}
		s.agentThere, s.agentSees = agent.Connected, wasConnected && !agent.Away
		if agent.Connected {
			s.agentSees = agent.Believed && !blind
		}
		s.arrangeFollowing()
	})
}

// arrangeFollowing is called with the lock held.
func (s *spoke) arrangeFollowing() {
	switch {
	case s.agentSees && s.unfollow != nil:
		s.unfollow()
		s.unfollow, s.seen.cluster = nil, nil
	case !s.agentSees && s.unfollow == nil && s.engaged != nil:
		var ctx context.Context
		ctx, s.unfollow = context.WithCancel(s.engaged.ctx)
		go s.follow(ctx, s.active)
	}
}

func (s *spoke) follow(ctx context.Context, c *connection) {
	err := c.tracker.Follow(ctx, func(info clusterinfo.Info) {
		if info.Unreachable != "" {
			s.doubt()
			return
		}
		s.update(ctx, func() { s.seen.cluster, s.seen.version = &info, info.Version })
	})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot follow the spoke's capacity")
	}
}
