package delivery

import (
	"sync"
	"time"
)

// availability is whether a spoke can be delivered to and observed. A lost spoke and a missing agent are
// reported only after the grace period, so that a restart or a reconnection rewrites no status.
type availability struct {
	obstacle string

	lost, agentMissing           bool
	lostTimer, agentMissingTimer graceTimer

	// failedProbeBegan is when the hub began its last failed probe.
	failedProbeBegan time.Time
	// agentObserving is as of the last update, and agentStopped is when it last turned false.
	agentObserving bool
	agentStopped   time.Time
}

// updateAvailability must follow each change of the spoke's routes.
func (s *spoke) updateAvailability() {
	now, routes := time.Now(), s.routes()
	obstacle, observed := availabilityOf(routes)
	changed := obstacle != s.obstacle || (observed && s.lost)
	if obstacle == "" && s.obstacle != "" {
		s.failedProbeBegan = time.Time{}
	}
	if s.agentObserving && !routes.agent.Observing() {
		s.agentStopped = now
	}
	s.obstacle, s.lost, s.agentObserving = obstacle, s.lost && !observed, routes.agent.Observing()
	if observed {
		s.lostTimer.stop()
	} else {
		s.lostTimer.start(&s.mu, s.fleet.grace-graceUsed(routes, s.failedProbeBegan, s.agentStopped, now), func() {
			s.lost = true
			s.notifyObjects()
		})
	}
	if changed {
		s.notifyObjects()
	}

	s.agentMissing = s.agentMissing && s.session == nil
	if s.session != nil || s.mode == modeUnregistered {
		s.agentMissingTimer.stop()
	} else {
		s.agentMissingTimer.start(&s.mu, s.fleet.grace, func() {
			s.agentMissing = true
			s.fleet.AgentChanged(s.name)
		})
	}
}

func (s *spoke) notifyObjects() {
	for name := range s.objects {
		s.fleet.ObjectChanged(name)
	}
}

// A graceTimer is guarded by its owner's lock, so it cannot fire once stop has returned.
type graceTimer struct{ timer *time.Timer }

// start does nothing if the timer has been started since it was last stopped. expired is called with lock held.
func (g *graceTimer) start(lock sync.Locker, after time.Duration, expired func()) {
	if g.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		lock.Lock()
		defer lock.Unlock()
		if g.timer == timer {
			expired()
		}
	})
	g.timer = timer
}

func (g *graceTimer) stop() {
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
}
