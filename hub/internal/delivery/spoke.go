package delivery

import (
	"sync"
	"time"

	"github.com/axle-hub/axle/internal/converge"
)

// A spoke is the fleet's state for one cluster. Except for locked, its methods are called with mu held.
type spoke struct {
	// mu guards the spoke and its session. Nothing waits while it is held.
	mu      sync.Mutex
	removed bool // from the fleet

	fleet           *Fleet
	name            string
	mode            mode
	recordedCluster string             // the UID of kube-system that the ProviderConfig has recorded, if any
	objects         map[string]*object // by converge.Desired.Name, which is also their key in the agents' protocol
	metrics         *spokeMetrics      // nil while the spoke is not registered

	engine      *converge.Engine // the hub's, in push mode
	unreachable string           // why the hub gets no answer
	session     *Session         // nil while no agent is connected

	availability
}

// An object is one Object's state on a spoke.
type object struct {
	desired      converge.Desired
	pendingSince time.Time        // when desired was set; zero once it has been delivered
	report       *converge.Report // from whoever applies
	agentReport  *converge.Report // from the agent, in either mode
}

func newSpoke(f *Fleet, name string) *spoke {
	s := &spoke{fleet: f, name: name, objects: map[string]*object{}}
	s.obstacle, _ = availabilityOf(s.routes())
	return s
}

// locked runs do under the lock, and then removes the spoke from the fleet if it holds nothing. It
// reports false, and does not run do, if the spoke has already been removed.
func (s *spoke) locked(do func(*spoke)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed {
		return false
	}
	do(s)
	if s.removed = s.mode == modeUnregistered && len(s.objects) == 0 && s.engine == nil; s.removed {
		s.lostTimer.stop()
		s.agentMissingTimer.stop()
		s.fleet.spokes.Delete(s.name)
	}
	return true
}

func (s *spoke) agent() Agent {
	a := Agent{Missing: s.agentMissing}
	if s.session != nil {
		a.Connected, a.ClusterID = true, s.session.clusterID
		a.Trusted = trustAgent(a.ClusterID, s.recordedCluster, s.session.pull)
	}
	if a.Trusted {
		a.Cluster = s.session.clusterInfo
	}
	return a
}

func (s *spoke) routes() routes {
	return routes{
		spoke: s.name, mode: s.mode, recordedCluster: s.recordedCluster,
		hasEngine: s.engine != nil, unreachable: s.unreachable, agent: s.agent(),
	}
}

func (s *spoke) setMode(m mode) {
	if s.mode == m {
		return
	}
	switch {
	case m == modeUnregistered:
		deleteSpokeMetrics(s.name)
		s.metrics, s.unreachable = nil, ""
	case s.mode == modeUnregistered:
		s.metrics = newSpokeMetrics(s.name)
	}
	s.mode = m
	for _, o := range s.objects {
		o.agentReport = nil
	}
	s.endSession()
	s.updateAvailability()
}

func (s *spoke) setRecordedCluster(id string) {
	if s.recordedCluster == id {
		return
	}
	wasTrusted := s.agent().Trusted
	if s.recordedCluster != "" { // The reports are about the earlier cluster.
		for _, o := range s.objects {
			o.report, o.agentReport = nil, nil
		}
	}
	s.recordedCluster = id
	switch {
	case s.agent().Trusted:
		for name := range s.objects {
			s.session.markChanged(name)
		}
		s.agentChanged()
	case wasTrusted:
		s.endSession()
	}
}

func (s *spoke) setEngine(engine *converge.Engine) {
	s.engine = engine
	if engine != nil {
		agent := s.agent()
		engine.Delegate(agent.Observing())
		for _, o := range s.objects {
			engine.Set(o.desired)
			if o.agentReport != nil && agent.Trusted {
				engine.Observed(*o.agentReport)
			}
		}
	}
	s.updateAvailability()
}

// agentChanged has the engine leave the watching to the agent for as long as that observes the
// cluster, and announces the change.
func (s *spoke) agentChanged() {
	if s.engine != nil {
		s.engine.Delegate(s.agent().Observing())
	}
	s.updateAvailability()
	s.fleet.AgentChanged(s.name)
}

// startSession replaces the session that the spoke has, if any.
func (s *spoke) startSession(clusterID string) *Session {
	if s.session != nil {
		close(s.session.done)
	}
	s.session = &Session{
		spoke: s, pull: s.mode == modePull, clusterID: clusterID,
		done: make(chan struct{}), changed: make(chan struct{}, 1), unsent: map[string]struct{}{},
	}
	s.agentChanged()
	replay := s.engine != nil && s.agent().Trusted
	for name, o := range s.objects {
		s.session.markChanged(name)
		if replay && o.agentReport != nil {
			s.engine.Observed(*o.agentReport) // The agent does not repeat a report that the hub still has.
		}
	}
	return s.session
}

func (s *spoke) endSession() {
	if s.session != nil {
		close(s.session.done)
		s.session = nil
		s.agentChanged()
	}
}

func (s *spoke) set(d converge.Desired) {
	if s.objectAt(d.Name, d.Revision) != nil {
		return
	}
	o := &object{desired: d, pendingSince: time.Now()}
	s.objects[d.Name] = o
	if s.engine != nil {
		s.engine.Set(d)
	}
	if agentActionFor(o, s.mode == modePull) != sendNothing {
		s.session.markChanged(d.Name)
	}
	if len(s.objects) == 1 {
		s.updateAvailability() // This starts the grace period of a spoke that is not registered.
	}
}

func (s *spoke) forget(name string) {
	if s.objects[name] == nil {
		return
	}
	delete(s.objects, name)
	if s.engine != nil {
		s.engine.Forget(name)
	}
	s.session.markChanged(name)
}

// objectAt returns an Object's state, or nil if it has been forgotten or has another revision.
func (s *spoke) objectAt(name, revision string) *object {
	if o := s.objects[name]; o != nil && o.desired.Revision == revision {
		return o
	}
	return nil
}

func (s *spoke) engineReported(engine *converge.Engine, r converge.Report) {
	o := s.objectAt(r.Name, r.Revision)
	if o == nil || s.engine != engine || s.mode != modePush {
		return
	}
	if o.report == nil {
		s.session.markChanged(r.Name) // From now on the agent can find the resource that it is to watch.
	}
	if p := r.Problem; p != nil && (p.Reason == converge.ApplyFailed || p.Reason == converge.CannotObserve) {
		s.fleet.RequestFailed(s.name)
	}
	s.setReport(o, &r)
}

func (s *spoke) agentReported(r converge.Report) {
	o := s.objectAt(r.Name, r.Revision)
	if o == nil || !s.agent().Trusted {
		return
	}
	o.agentReport = &r
	switch {
	case s.session.pull:
		found, repaired := driftBetween(o.report, &r)
		if found {
			s.metrics.drifted()
		}
		if repaired {
			s.metrics.repaired(max(time.Since(r.Drift[0].Time), 0))
		}
		s.setReport(o, &r)
	case s.engine != nil:
		s.engine.Observed(r)
	}
}

func (s *spoke) setReport(o *object, r *converge.Report) {
	if r.Current && !o.pendingSince.IsZero() {
		if r.Applied {
			s.metrics.delivered(time.Since(o.pendingSince))
		}
		o.pendingSince = time.Time{}
	}
	o.report = r
	s.fleet.ObjectChanged(r.Name)
}
