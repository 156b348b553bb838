package gateway

import "github.com/axle-hub/axle/hub/internal/runtime/waiters"

// everySpoke stands for all spokes in a request for a recheck. No spoke has this name.
const everySpoke = "*"

// rechecks tells open streams to authorize their agent again, because a CA or an enrolment has changed.
type rechecks struct {
	streams waiters.Set[chan struct{}, string]
}

// subscribe has a stream's channel receive the next request. It must come before each check of the
// agent, so that no revocation after the check is missed.
func (r *rechecks) subscribe(stream chan struct{}, spoke string) {
	r.streams.Add(stream, spoke)
	r.streams.Add(stream, everySpoke)
}

func (r *rechecks) request(spoke string) {
	r.streams.Wake(spoke, func(stream chan struct{}) {
		select {
		case stream <- struct{}{}:
		default:
		}
	})
}
