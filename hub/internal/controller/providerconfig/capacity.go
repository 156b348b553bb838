package providerconfig

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// capacityWatcher is the multicluster runnable that watches the version and free capacity of each
// engaged cluster, except while an agent does.
type capacityWatcher struct{}

func (capacityWatcher) Start(context.Context) error { return nil }

func (capacityWatcher) Engage(ctx context.Context, _ multicluster.ClusterName, c cluster.Cluster) error {
	if c, ok := c.(*connection); ok {
		c.capacity.start(ctx)
	}
	return nil
}

// A capacityWatch keeps the function run going while its connection is engaged, unless it is paused.
type capacityWatch struct {
	run func(context.Context)

	// mu is not the spoke's lock, because the manager may call Engage with or without that held.
	mu      sync.Mutex
	engaged context.Context
	paused  bool
	stop    context.CancelFunc // nil unless run has been started since engaged was set
}

func (w *capacityWatch) start(engaged context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.engaged, w.stop = engaged, nil
	w.startOrStop()
}

func (w *capacityWatch) setPaused(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = paused
	w.startOrStop()
}

func (w *capacityWatch) startOrStop() {
	switch {
	case w.paused && w.stop != nil:
		w.stop()
		w.stop = nil
	case !w.paused && w.stop == nil && w.engaged != nil && w.engaged.Err() == nil:
		var ctx context.Context
		ctx, w.stop = context.WithCancel(w.engaged)
		go w.run(ctx)
	}
}

func (s *spoke) watchCapacity(ctx context.Context, c *connection) {
	err := c.tracker.Follow(log.IntoContext(ctx, s.logger()), func(info clusterinfo.Info) {
		if info.Unreachable != "" {
			s.requestProbe()
			return
		}
		s.update(ctx, func() { s.state.clusterInfo, s.state.version = &info, info.Version })
	})
	if err != nil {
		s.logger().Error(err, "Cannot follow the spoke's capacity")
	}
}

// An agentRole is what a read-only agent does for a spoke in push mode.
type agentRole struct {
	// observing is true if the agent describes the cluster, or is expected to soon.
	connected, observing bool
}

// nextAgentRole also reports whether the spoke needs a probe: an agent that disconnects, or that loses its API
// server, may mean that the cluster is down. wasConnected is what the status says. Such an agent is given
// the grace period to come back, which spares a restarted hub the lists of nodes and pods.
func nextAgentRole(before agentRole, agent delivery.Agent, wasConnected bool) (next agentRole, probe bool) {
	next = agentRole{connected: agent.Connected, observing: wasConnected && !agent.Missing}
	if agent.Connected {
		next.observing = agent.Observing()
	}
	return next, (before.connected && !agent.Connected) || (before.observing && agent.ClusterError() != "")
}

// setAgent has the hub watch the spoke's capacity only while no agent does.
func (s *spoke) setAgent(agent delivery.Agent, wasConnected bool) {
	s.update(s.provider.ctx, func() {
		var probe bool
		if s.agent, probe = nextAgentRole(s.agent, agent, wasConnected); probe {
			s.requestProbe()
		}
		if s.active != nil {
			s.active.capacity.setPaused(s.agent.observing)
		}
		if s.agent.observing {
			s.state.clusterInfo = nil
		}
	})
}
