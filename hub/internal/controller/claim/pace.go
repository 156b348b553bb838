package claim

import "time"

// The rest after a write of details doubles for as long as they keep changing.
const (
	shortestRest = time.Second
	longestRest  = time.Minute
)

// pace bounds the writes that are made for a claim's details alone. Its zero value has made none.
type pace struct {
	// since is when the details came to differ from what is written, and next when to look at them again.
	since, next time.Time
	last        time.Time
	rest        time.Duration
}

func (p *pace) pending() bool { return !p.since.IsZero() }

// wait returns zero once the difference has lasted for hold and the rest is over, or else when to ask again.
func (p *pace) wait(now time.Time, hold time.Duration) time.Duration {
	if !p.pending() {
		p.since = now
	}
	// The reason for a long hold may end sooner.
	wait := max(min(p.since.Add(hold).Sub(now), max(now.Sub(p.since), holdStep)), p.last.Add(p.rest).Sub(now), 0)
	p.next = now.Add(wait)
	return wait
}

// withdraw ends a difference that needs no write any more.
func (p *pace) withdraw() { p.since, p.next = time.Time{}, time.Time{} }

// wrote counts a write, if the details alone were its reason.
func (p *pace) wrote(now time.Time, alone bool) {
	if alone {
		if p.since.After(p.last.Add(2 * p.rest)) {
			p.rest = 0
		}
		p.last, p.rest = now, min(max(2*p.rest, shortestRest), longestRest)
	}
	p.withdraw()
}
