// Package pace decides when a changed status is worth a write. A state that passes within moments is
// never written, and a resource that churns is written at a bounded rate.
package pace

import (
	"cmp"
	"time"
)

// A Rate bounds the writes of one resource.
type Rate struct {
	// Interval is the least average time between writes.
	Interval time.Duration
	// MaxInterval, if set, lets the interval double up to it for as long as the changes keep coming.
	MaxInterval time.Duration
	// Burst is how many writes may be saved up in a quiet time. The default is one.
	Burst int
}

// A Pacer is the memory of one resource's status writes. Its zero value has written nothing. Its
// methods return how long the write must still be put off, and zero means now.
type Pacer struct {
	// heldSince is when the unwritten change began.
	heldSince time.Time
	// paidUntil is when the writes so far will have been spread at one for each interval.
	paidUntil time.Time
	interval  time.Duration
}

// Hold puts off a change until it has lasted for d, counted from the first call since a write or a Release.
func (p *Pacer) Hold(now time.Time, d time.Duration) time.Duration {
	if !p.Holding() {
		p.heldSince = now
	}
	return max(d-p.HeldFor(now), 0)
}

// Holding reports whether a change is being held.
func (p *Pacer) Holding() bool { return !p.heldSince.IsZero() }

// HeldFor returns how long the change has been held, or zero.
func (p *Pacer) HeldFor(now time.Time) time.Duration { return now.Sub(cmp.Or(p.heldSince, now)) }

// Release forgets a held change that needs no write any more, or that was written without counting.
func (p *Pacer) Release() { p.heldSince = time.Time{} }

// Throttle puts off a write until it is one of at most burst that run ahead of the rate.
func (p *Pacer) Throttle(now time.Time, burst int) time.Duration {
	return max(p.owed(now)-time.Duration(burst-1)*p.interval, 0)
}

// Wrote counts a write against the rate, and releases the held change.
func (p *Pacer) Wrote(now time.Time, rate Rate) {
	if calm := cmp.Or(p.heldSince, now).After(p.paidUntil.Add(p.interval)); calm {
		p.interval = 0
	}
	p.interval = max(min(2*p.interval, rate.MaxInterval), rate.Interval)
	p.paidUntil = now.Add(min(p.owed(now)+p.interval, time.Duration(max(rate.Burst, 1))*p.interval))
	p.Release()
}

func (p *Pacer) owed(now time.Time) time.Duration { return max(p.paidUntil.Sub(now), 0) }

// Sooner returns the shorter of two delays, where zero stands for never.
func Sooner(a, b time.Duration) time.Duration { return cmp.Or(min(a, b), a, b) }
