// Package delivery carries what Objects want to their spokes, and the spokes' reports back. In push mode
// the hub's own converge.Engine applies, and an agent may watch for it. In pull mode the agent does both.
//
// Start with Fleet. The Object controller calls Set and View, the ProviderConfig controller calls Register,
// the multicluster manager calls Engage, and the gateway calls Attach. plan.go holds the decisions.
package delivery

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// Fleet holds the state of each spoke that is registered, or that an Object names.
type Fleet struct {
	// ObjectChanged is called when View may have a new answer, AgentChanged when Agent may, and RequestFailed
	// when the hub's engine cannot apply to or read from a spoke. Set them before the hub starts. They must not block.
	ObjectChanged func(object string)
	AgentChanged  func(spoke string)
	RequestFailed func(spoke string)

	grace   time.Duration
	leading atomic.Bool

	// spokes holds a *spoke by name. Each has its own lock, so that no spoke waits for another.
	spokes sync.Map
}

var _ mcmanager.Runnable = (*Fleet)(nil)

// New returns an empty fleet. A spoke counts as lost once neither hub nor agent has observed it for grace.
func New(grace time.Duration) *Fleet {
	ignore := func(string) {}
	return &Fleet{ObjectChanged: ignore, AgentChanged: ignore, RequestFailed: ignore, grace: grace}
}

// Start lets agents attach until ctx ends. Only the leading replica runs it.
func (f *Fleet) Start(ctx context.Context) error {
	f.leading.Store(true)
	<-ctx.Done()
	f.leading.Store(false)
	for _, found := range f.spokes.Range {
		s, _ := found.(*spoke)
		s.locked((*spoke).endSession)
	}
	return nil
}

// withSpoke runs do under a spoke's lock. It makes the spoke's state if there is none.
func (f *Fleet) withSpoke(name string, do func(*spoke)) {
	for {
		found, ok := f.spokes.Load(name)
		if !ok {
			found, _ = f.spokes.LoadOrStore(name, newSpoke(f, name))
		}
		if s, _ := found.(*spoke); s.locked(do) {
			return
		}
	}
}

// Register says that a spoke has a ProviderConfig, whether that is in pull mode, and which cluster it
// has recorded, if any.
func (f *Fleet) Register(name string, pull bool, recordedCluster string) {
	m := modePush
	if pull {
		m = modePull
	}
	f.withSpoke(name, func(s *spoke) {
		s.setMode(m)
		s.setRecordedCluster(recordedCluster)
	})
}

// Unregister says that a spoke's ProviderConfig is gone. Nothing on the spoke is touched.
func (f *Fleet) Unregister(name string) {
	f.withSpoke(name, func(s *spoke) { s.setMode(modeUnregistered) })
}

// SetUnreachable says why the hub cannot reach a spoke or, with an empty reason, that it can.
func (f *Fleet) SetUnreachable(name, reason string) {
	f.withSpoke(name, func(s *spoke) {
		if s.unreachable == reason {
			return
		}
		s.unreachable = reason
		if reason == "" && s.engine != nil {
			s.engine.Resync()
		}
		s.updateAvailability()
	})
}

// ProbeFailed says when the hub began a probe of a spoke that has now failed. A spoke that hangs takes
// seconds to fail one, and those seconds count towards the grace period.
func (f *Fleet) ProbeFailed(name string, began time.Time) {
	f.withSpoke(name, func(s *spoke) { s.failedProbeBegan = began })
}

// Engage implements multicluster.Aware. It runs an engine on the cluster until ctx ends. An engine that
// the spoke already has is ignored from now on.
func (f *Fleet) Engage(ctx context.Context, clusterName multicluster.ClusterName, c cluster.Cluster) error {
	name := clusterName.String()
	logger := log.FromContext(ctx).WithValues("spoke", name)
	var engine *converge.Engine
	engine, err := converge.New(c.GetConfig(), converge.Options{
		Log:     logger,
		Grace:   f.grace,
		Report:  func(r converge.Report) { f.withSpoke(name, func(s *spoke) { s.engineReported(engine, r) }) },
		OnDrift: func(string, converge.Target) { f.withSpoke(name, func(s *spoke) { s.metrics.drifted() }) },
		OnRepair: func(_ string, _ converge.Target, took time.Duration) {
			f.withSpoke(name, func(s *spoke) { s.metrics.repaired(took) })
		},
	})
	if err != nil {
		return fmt.Errorf("make an engine for %s: %w", name, err)
	}
	f.withSpoke(name, func(s *spoke) { s.setEngine(engine) })
	go func() {
		if err := engine.Run(log.IntoContext(ctx, logger)); err != nil && ctx.Err() == nil {
			logger.Error(err, "The engine stopped")
		}
		f.withSpoke(name, func(s *spoke) {
			if s.engine == engine {
				s.setEngine(nil)
			}
		})
	}()
	return nil
}

// Set says what an Object wants of a spoke. Repeating a revision does nothing.
func (f *Fleet) Set(name string, d converge.Desired) { f.withSpoke(name, func(s *spoke) { s.set(d) }) }

// Forget stops all work for an Object on a spoke, and leaves its resource as it is.
func (f *Fleet) Forget(name, object string) { f.withSpoke(name, func(s *spoke) { s.forget(object) }) }

// View is what is known of one Object on one spoke.
type View struct {
	// Report is the latest on what was last Set, or nil.
	Report *converge.Report
	// Obstacle is why nothing can be delivered to the spoke at present.
	Obstacle string
	// Lost is true once neither hub nor agent has observed the spoke for the grace period.
	Lost bool
}

// View returns what is known of an Object on a spoke.
func (f *Fleet) View(name, object string) (v View) {
	f.withSpoke(name, func(s *spoke) {
		v = View{Obstacle: s.obstacle, Lost: s.lost}
		if o := s.objects[object]; o != nil {
			v.Report = o.report
		}
	})
	return v
}

// Agent is what is known of a spoke's agent.
type Agent struct {
	Connected bool
	// Missing is true once no agent has been connected for the grace period. Until then one may be about to reconnect.
	Missing bool
	// ClusterID is the cluster that the connected agent says it runs on, if it says.
	ClusterID string
	// Trusted is false without an agent, and for one on another cluster than the recorded one. Only a
	// trusted agent is sent Objects, and only its reports count.
	Trusted bool
	// Cluster is what a trusted agent last said of its cluster, or nil.
	Cluster *clusterinfo.Info
}

// ClusterError returns why a trusted agent cannot reach its own API server, if it has said so.
func (a Agent) ClusterError() string {
	if a.Cluster == nil {
		return ""
	}
	return a.Cluster.Unreachable
}

// Observing reports whether the agent is trusted and watches its cluster.
func (a Agent) Observing() bool { return a.Trusted && a.ClusterError() == "" }

// Agent returns what is known of a spoke's agent.
func (f *Fleet) Agent(name string) (a Agent) {
	f.withSpoke(name, func(s *spoke) { a = s.agent() })
	return a
}
