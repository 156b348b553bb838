package object

import "time"

// A weight says how much a change of status matters.
type weight int

const (
	unchanged weight = iota
	// detail is a new message or mirror.
	detail
	// verdict is a new status or reason of a condition, or new drift.
	verdict
	// answer is the first status of a generation.
	answer
	// passing is a wait, which is only worth a write if it lasts.
	passing
)

const (
	// interval is the least average time between status writes, however a resource churns.
	interval = 2 * time.Second
	// burst is how many verdicts may be written at once after a quiet time.
	burst = 5
	// lasting is how long a wait or a detail is held back, in the hope of a verdict to go with it.
	lasting = time.Second
)

// pace bounds the rate of one Object's status writes. Its zero value has written nothing.
type pace struct {
	// paid is when the writes so far will have been spread at one for each interval.
	paid time.Time
	// held is since when a change has been held back.
	held time.Time
}

// wait returns how long a write must still be put off.
func (p *pace) wait(w weight, now time.Time) time.Duration {
	if w == unchanged || w == answer {
		p.held = time.Time{}
		return 0
	}
	if w == verdict {
		return max(p.owed(now)-(burst-1)*interval, 0)
	}
	if p.held.IsZero() {
		p.held = now
	}
	return max(p.held.Add(lasting).Sub(now), p.owed(now)-interval, 0)
}

// owed is how far the writes so far are ahead of their spread.
func (p *pace) owed(now time.Time) time.Duration { return max(p.paid.Sub(now), 0) }

func (p *pace) wrote(now time.Time) {
	p.paid, p.held = now.Add(min(p.owed(now)+interval, burst*interval)), time.Time{}
}
