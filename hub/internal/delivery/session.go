package delivery

import (
	"errors"
	"fmt"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// ErrNotLeading is why a standby hub takes no agent.
var ErrNotLeading = errors.New("this replica of the hub does not lead")

// A Session is the gateway's handle on the spoke of one connected agent. Once it has ended, its methods do nothing.
type Session struct {
	spoke   *spoke
	pull    bool
	done    chan struct{}
	changed chan struct{}
	// clusterID is the cluster that the agent says it runs on, if it says.
	clusterID string

	// The spoke's lock guards the rest. unsent names the Objects that have changed since TakeChanges.
	unsent      map[string]struct{}
	clusterInfo *clusterinfo.Info
}

// Attach starts a session for a spoke's agent, and ends any earlier one. clusterID may be empty.
func (f *Fleet) Attach(name, clusterID string) (session *Session, err error) {
	f.withSpoke(name, func(s *spoke) {
		switch {
		case !f.leading.Load():
			err = ErrNotLeading
		case s.mode == modeUnregistered:
			err = fmt.Errorf("there is no ProviderConfig %q", name)
		default:
			session = s.startSession(clusterID)
		}
	})
	return session, err
}

// Pull reports whether the agent applies. A change of mode ends the session.
func (s *Session) Pull() bool { return s.pull }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// Changed receives when TakeChanges may have something.
func (s *Session) Changed() <-chan struct{} { return s.changed }

// markChanged notes that the agent must hear of an Object. s is nil if no agent is connected.
func (s *Session) markChanged(name string) {
	if s == nil {
		return
	}
	s.unsent[name] = struct{}{}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// ifOpen runs do under the spoke's lock, unless the session has ended.
func (s *Session) ifOpen(do func(*spoke)) {
	s.spoke.mu.Lock()
	defer s.spoke.mu.Unlock()
	if s.spoke.session == s {
		do(s.spoke)
	}
}

// Reports returns the agent's reports that the hub still has, by name.
func (s *Session) Reports() map[string]converge.Report {
	reports := map[string]converge.Report{}
	s.ifOpen(func(spoke *spoke) {
		if !spoke.agent().Trusted {
			return
		}
		for name, o := range spoke.objects {
			if o.agentReport != nil {
				reports[name] = *o.agentReport
			}
		}
	})
	return reports
}

// TakeChanges returns what has changed since the last call. The first call returns all there is.
func (s *Session) TakeChanges() (set []converge.Desired, forget []string) {
	s.ifOpen(func(spoke *spoke) {
		if !spoke.agent().Trusted {
			return
		}
		for name := range s.unsent {
			switch o := spoke.objects[name]; agentActionFor(o, s.pull) {
			case sendForget:
				forget = append(forget, name)
			case sendSet:
				set = append(set, o.desired)
			}
		}
		s.unsent = map[string]struct{}{}
	})
	if !s.pull {
		// ForObserver parses the manifest, so it runs without the lock, which the Objects' workers need.
		for i := range set {
			set[i] = set[i].ForObserver()
		}
	}
	return set, forget
}

// Report takes the agent's report, unless it is about another spoke's Object or an old revision.
func (s *Session) Report(r converge.Report) { s.ifOpen(func(spoke *spoke) { spoke.agentReported(r) }) }

// SetClusterInfo takes the agent's description of its cluster.
func (s *Session) SetClusterInfo(info clusterinfo.Info) {
	s.ifOpen(func(spoke *spoke) {
		s.clusterInfo = &info
		spoke.agentChanged()
	})
}

// Close ends the session. In push mode the hub then watches the spoke itself.
func (s *Session) Close() { s.ifOpen((*spoke).endSession) }
