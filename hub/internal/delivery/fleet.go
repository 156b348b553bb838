// Package delivery links the Object controller to each spoke: to the hub's own engine in push mode,
// and to the agent's stream. It holds what is asked of a spoke, and what is known of it.
package delivery

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// ClusterInfo describes a spoke as its agent sees it.
type ClusterInfo = clusterinfo.Info

// Fleet holds a link for each spoke that is declared, or that an Object names.
type Fleet struct {
	// ObjectChanged and SpokeChanged say that View or State may have a new answer, and Trouble that
	// the hub's engine got none from a spoke. They are set before the hub starts, and do not block.
	ObjectChanged func(object string)
	SpokeChanged  func(spoke string)
	Trouble       func(spoke string)

	grace   time.Duration
	leading atomic.Bool

	// links holds a *link for each spoke's name. Each has its own lock, so that no spoke waits for another.
	links sync.Map
}

var _ multicluster.Aware = (*Fleet)(nil)

// New returns an empty fleet. A spoke counts as lost once nobody has seen it for grace.
func New(grace time.Duration) *Fleet {
	ignore := func(string) {}
	return &Fleet{ObjectChanged: ignore, SpokeChanged: ignore, Trouble: ignore, grace: grace}
}

// Start lets agents attach until ctx ends. Only the leading hub runs it.
func (f *Fleet) Start(ctx context.Context) error {
	f.leading.Store(true)
	<-ctx.Done()
	f.leading.Store(false)
	for _, found := range f.links.Range {
		l, _ := found.(*link)
		l.use((*link).endSession)
	}
	return nil
}

// with runs do on a spoke's link, which exists only while it holds something.
func (f *Fleet) with(spoke string, do func(*link)) {
	for {
		found, ok := f.links.Load(spoke)
		if !ok {
			found, _ = f.links.LoadOrStore(spoke, newLink(f, spoke))
		}
		if l, _ := found.(*link); l.use(do) {
			return
		}
	}
}

// use runs do under the link's lock. It reports false if the link has been dropped meanwhile.
func (l *link) use(do func(*link)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped {
		return false
	}
	do(l)
	if l.dropped = l.mode == undeclared && len(l.entries) == 0 && l.engine == nil; l.dropped {
		l.stopClock()
		l.fleet.links.Delete(l.name)
	}
	return true
}

// Declare says that a spoke exists, whether its agent applies, and which cluster it has recorded, if any.
func (f *Fleet) Declare(spoke string, pulls bool, clusterID string) {
	m := push
	if pulls {
		m = pull
	}
	f.with(spoke, func(l *link) {
		l.setMode(m)
		l.setCluster(clusterID)
	})
}

// Remove says that a spoke no longer exists. Nothing on it is touched.
func (f *Fleet) Remove(spoke string) {
	f.with(spoke, func(l *link) { l.setMode(undeclared) })
}

// SetUnreachable says why the hub cannot reach a spoke, or with an empty reason that it can.
func (f *Fleet) SetUnreachable(spoke, reason string) {
	f.with(spoke, func(l *link) {
		if l.unreachable == reason {
			return
		}
		l.unreachable = reason
		if reason == "" && l.engine != nil {
			l.engine.Resync()
		}
		l.review()
	})
}

// Engage runs the hub's engine on a spoke until ctx ends, or another cluster takes its name.
func (f *Fleet) Engage(ctx context.Context, name multicluster.ClusterName, c cluster.Cluster) error {
	spoke := name.String()
	logger := log.FromContext(ctx).WithValues("spoke", spoke)
	var engine *converge.Engine
	engine, err := converge.New(c.GetConfig(), converge.Options{
		Log:     logger,
		Grace:   f.grace,
		Report:  func(r converge.Report) { f.with(spoke, func(l *link) { l.engineReported(engine, r) }) },
		OnDrift: func(string, converge.Target) { f.with(spoke, func(l *link) { l.meters.drifted() }) },
		OnRepair: func(_ string, _ converge.Target, d time.Duration) {
			f.with(spoke, func(l *link) { l.meters.repaired(d) })
		},
	})
	if err != nil {
		return fmt.Errorf("make an engine for %s: %w", spoke, err)
	}
	f.with(spoke, func(l *link) { l.setEngine(engine) })
	go func() {
		if err := engine.Run(ctx); err != nil && ctx.Err() == nil {
			logger.Error(err, "The engine stopped")
		}
		f.with(spoke, func(l *link) {
			if l.engine == engine {
				l.setEngine(nil)
			}
		})
	}()
	return nil
}

// Set asks something of a spoke.
func (f *Fleet) Set(spoke string, d converge.Desired) { f.with(spoke, func(l *link) { l.set(d) }) }

// Forget stops all work for an Object on a spoke, and leaves its resource as it is.
func (f *Fleet) Forget(spoke, object string) { f.with(spoke, func(l *link) { l.forget(object) }) }

// View is what is known of one Object on one spoke.
type View struct {
	// Report is the latest on what was last Set, or nil.
	Report *converge.Report
	// Obstacle is why nothing can be delivered to the spoke at present.
	Obstacle string
	// Lost is true once neither hub nor agent has seen the spoke for the grace period.
	Lost bool
}

// View returns what is known of an Object on a spoke.
func (f *Fleet) View(spoke, object string) (v View) {
	f.with(spoke, func(l *link) {
		v = View{Obstacle: l.obstacle, Lost: l.lost}
		if e := l.entries[object]; e != nil {
			v.Report = e.report
		}
	})
	return v
}

// State is what is known of a spoke's agent.
type State struct {
	Connected bool
	// Away is true once there has been no agent for the grace period. Until then one may be about
	// to reconnect, and is not reported missing.
	Away bool
	// ClusterID is the cluster that the connected agent has stated, if any. Believed is false if that
	// is not the recorded one.
	ClusterID string
	Believed  bool
	// Cluster is what an agent that is believed last said of its cluster, or nil.
	Cluster *ClusterInfo
}

// State returns what is known of a spoke's agent.
func (f *Fleet) State(spoke string) (s State) {
	f.with(spoke, func(l *link) {
		s.Away = l.agentAway
		if l.session != nil {
			s.Connected, s.ClusterID = true, l.session.clusterID
		}
		if s.Believed = l.session.believed(); s.Believed {
			s.Cluster = l.session.cluster
		}
	})
	return s
}
